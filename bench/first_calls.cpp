// What a program pays once. It must run before anything else has used CUDA.

#include <fmt/core.h>

#include <abreast/abreast.hpp>
#include <chrono>
#include <optional>

#include "table.hpp"

namespace ab = abreast;

namespace {

void report(std::string_view what, const Run& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  fmt::print("| {} | {:.1f} |\n", what,
             std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace

void report_first_calls() {
  fmt::print("\n| once | ms |\n|---|--:|\n");
  report("starting the runtime, with CUDA's driver and context",
         [] { require(ab::device_info().is_gpu, "it needs a GPU"); });

  // The clock in the source keeps these out of any cache.
  const auto source = [stamp = std::chrono::system_clock::now().time_since_epoch().count()](int variant) {
    return fmt::format("__global__ void add(unsigned* d) {{ d[threadIdx.x] += {}; }} // {}", variant, stamp);
  };
  std::optional<ab::Kernel> add;
  report("the first kernel, with loading NVRTC", [&] { ab::kernel(source(2)); });
  report("another kernel, with its batched twin", [&] { add = ab::kernel(source(1)); });
  // A byte-order mark makes it new to the runtime, but not to the cache.
  report("that kernel from the disk cache", [&] { ab::kernel("\xEF\xBB\xBF" + source(1)); });

  std::vector<ab::Array<unsigned>> data(64);
  report("the first 64 arrays", [&] {
    for (auto& array : data) array = ab::zeros<unsigned>(400);
    ab::wait();
  });
  const auto submit = [&] {
    const ab::Concurrent scope;
    for (int step = 0; step < 100; ++step) {
      for (const auto& array : data) (*add)[{1, 400}](array);
    }
  };
  report("the first scope of 64 x 100 tiny kernels", [&] {
    submit();
    ab::wait();
  });
  std::optional<ab::Plan> plan;
  report("recording them as a plan", [&] { plan = ab::record(submit); });
  report("that plan's first run", [&] { plan->run().wait(); });
  require(data.back().to_vector() == std::vector(400, 200U), "the first calls' answer is wrong");

  std::vector<unsigned*> pointers;
  std::vector<Job> jobs(6400, {.block = 400});
  pointers.reserve(data.size());
  for (const auto& array : data) pointers.push_back(array.data());
  for (std::size_t index = 0; index < jobs.size(); ++index) jobs[index].dataset = index % data.size();
  on_one_stream({jobs.front()}, pointers)();
  report("capturing them by hand, and the first run", [&] { as_captured_graph(jobs, pointers)(); });
}
