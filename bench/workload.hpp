#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

enum class KernelName {
  tiny,
  mirrored,
  stage_0,
  stage_1,
  stage_2,
  varying_short,
  varying_long,
  full,
  sweep,
  dot
};

/// One launch, on one dataset.
struct Job {
  KernelName kernel = KernelName::tiny;
  std::size_t dataset = 0;
  unsigned grid = 1;
  unsigned block = 1;
  unsigned salt = 0;
  unsigned amount = 0;  // microseconds, or rounds
};

/// Launches in program order. Those on one dataset form a chain.
struct Workload {
  std::size_t datasets = 0;
  std::size_t elements = 0;
  std::vector<Job> jobs;
  bool from_nvcc = false;  // abreast is given nvcc's build of `tiny`, not its source
};

using Datasets = std::span<unsigned* const>;

/// Submits all the work, and waits for it.
using Run = std::function<void()>;

struct CUstream_st;

/// A non-blocking stream, in plain CUDA.
class HandStream {
 public:
  enum Priority { plain, highest };

  explicit HandStream(Priority priority = plain);

  void launch(const Job& job, unsigned* data) const;
  void copy(void* to, const void* from, std::size_t bytes) const;
  bool done() const;
  void wait() const;

 private:
  std::shared_ptr<CUstream_st> stream_;
};

void cuda_memcpy(void* to, const void* from, std::size_t bytes);

// The baselines, written in plain CUDA. Each does its set-up before it returns.
Run on_one_stream(std::vector<Job> jobs, Datasets data);
Run on_a_stream_each(std::vector<Job> jobs, Datasets data);
Run as_captured_graph(const std::vector<Job>& jobs, Datasets data);
/// For `steps` launches of `tiny` on each dataset, whose salts count from 1.
Run fused_by_hand(unsigned steps, unsigned block, Datasets data);
Run with_cudastf(const Workload& workload, Datasets data);
