#pragma once

#include <abreast/abreast.hpp>
#include <vector>

#include "embedded/kernels.hpp"
#include "table.hpp"

/// The embedded kernels, by KernelName.
inline const std::vector<abreast::Kernel>& loaded_kernels() {
  static const auto kernels =
      abreast::kernels(embedded::kernels(), {"tiny", "mirrored", "timed<0>", "timed<1>", "timed<2>",
                                             "timed<3>", "timed<4>", "full", "sweep", "dot"});
  return kernels;
}

/// `tiny`, as nvcc built it into this program.
abreast::Kernel tiny_from_nvcc();

inline abreast::Task submit(const Job& job, const abreast::Array<unsigned>& data) {
  const auto launch = loaded_kernels()[static_cast<std::size_t>(job.kernel)][{job.grid, job.block}];
  return job.kernel <= KernelName::mirrored ? launch(data, job.salt) : launch(data, job.salt, job.amount);
}

/// The data of one job that is run again and again. It may be large, so only parts of it are checked.
class Dataset {
 public:
  explicit Dataset(const Job& repeated)
      : job(repeated),
        data(abreast::zeros<unsigned>(std::size_t{job.grid} * job.block *
                                      (job.kernel == KernelName::sweep ? 16 : 1))) {
    data.wait();
  }

  abreast::Task submit() {
    count_run();
    return ::submit(job, data);
  }
  void launch_on(const HandStream& stream) {
    count_run();
    stream.launch(job, data.data());
  }
  void count_run() { expected_ = 3 * expected_ + job.salt; }

  void check() const {
    const std::size_t part = std::min<std::size_t>(data.size(), 1024);
    for (const std::size_t first : {std::size_t{0}, (data.size() - part) / 2, data.size() - part})
      require(data.slice(first, first + part).to_vector() == std::vector(part, expected_),
              "an answer is wrong");
  }

  const Job job;
  const abreast::Array<unsigned> data;

 private:
  unsigned expected_ = 0;
};
