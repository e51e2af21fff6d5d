#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <vector>

#include "cuda/context.hpp"
#include "cuda/pinned_pool.hpp"

namespace abreast::detail::cuda {

/// Blocking copies between ordinary memory and a GPU, through pinned chunks. One thread copies a third as
/// fast as the bus, so a large copy takes several. Thread-safe.
class Transfers {
 public:
  static constexpr std::size_t chunk_bytes = std::size_t{4} << 20;
  static constexpr std::size_t max_threads = 8;
  /// For all copies of more than a chunk together. Each thread has two chunks.
  static constexpr std::size_t max_threads_in_all = 12;

  Transfers(const Context& context, PinnedPool& pinned) : context_(context), pinned_(pinned) {}

  void upload(std::byte* to, const std::byte* from, std::size_t bytes);
  void download(std::byte* to, const std::byte* from, std::size_t bytes);

  bool has_large_copy() const { return threads_.load(std::memory_order_relaxed) != 0; }

 private:
  class Shuttle;
  class Chunks;

  template <class Work>
  void share_out(std::size_t bytes, const Work& work);
  std::size_t take_threads(std::size_t wanted);

  const Context& context_;
  PinnedPool& pinned_;
  std::mutex mutex_;
  std::condition_variable threads_given_back_;
  std::atomic<std::size_t> threads_ = 0;
  std::vector<OwnedStream> spare_streams_;
};

}  // namespace abreast::detail::cuda
