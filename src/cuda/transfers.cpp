#include "cuda/transfers.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <optional>
#include <thread>

namespace abreast::detail::cuda {

// Hands a copy's chunks out to its threads.
class Transfers::Chunks {
 public:
  struct Part {
    std::size_t offset = 0;
    std::size_t bytes = 0;
  };

  explicit Chunks(std::size_t bytes) : bytes_(bytes) {}

  std::optional<Part> next() {
    const std::size_t offset = next_.fetch_add(chunk_bytes);
    if (offset >= bytes_) return std::nullopt;
    return Part{offset, std::min(chunk_bytes, bytes_ - offset)};
  }

 private:
  std::size_t bytes_;
  std::atomic<std::size_t> next_ = 0;
};

// A stream and two pinned chunks, so that the host fills or empties one while the other is on its way.
class Transfers::Shuttle {
 public:
  Shuttle(Transfers& owner, std::size_t bytes) : owner_(owner), current_(owner.context_) {
    for (Buffer& chunk : chunks_) chunk = owner.pinned_.allocate(std::min(bytes, chunk_bytes));
    const std::lock_guard lock(owner.mutex_);
    if (owner.spare_streams_.empty()) owner.spare_streams_.push_back(make_stream(owner.context_));
    stream_ = std::move(owner.spare_streams_.back());
    owner.spare_streams_.pop_back();
  }

  ~Shuttle() {
    // After an error, a copy may still be using a chunk.
    owner_.context_.driver.cuStreamSynchronize(stream_.get());
    const std::lock_guard lock(owner_.mutex_);
    owner_.spare_streams_.push_back(std::move(stream_));
  }
  Shuttle(const Shuttle&) = delete;
  Shuttle& operator=(const Shuttle&) = delete;

  /// The chunk that was not given last time.
  void* other_chunk() { return chunks_[++turn_ % 2].get(); }

  void start(void* to, const void* from, std::size_t bytes) const {
    const Context& context = owner_.context_;
    context.check(context.driver.cuMemcpyAsync(address_of(to), address_of(from), bytes, stream_.get()),
                  "copying");
  }

  void finish() const {
    owner_.context_.check(owner_.context_.driver.cuStreamSynchronize(stream_.get()), "copying");
  }

 private:
  Transfers& owner_;
  Context::Current current_;
  std::array<Buffer, 2> chunks_;
  std::size_t turn_ = 0;
  OwnedStream stream_;
};

std::size_t Transfers::take_threads(std::size_t wanted) {
  std::unique_lock lock(mutex_);
  threads_given_back_.wait(lock, [&] { return threads_ < max_threads_in_all; });
  const std::size_t taken = std::min(wanted, max_threads_in_all - threads_);
  threads_ += taken;
  return taken;
}

// A copy of one chunk does not count against the limit, so it never waits for large ones.
template <class Work>
void Transfers::share_out(std::size_t bytes, const Work& work) {
  Chunks chunks(bytes);
  const auto carry = [&] {
    Shuttle shuttle(*this, bytes);
    work(shuttle, chunks);
  };
  if (bytes <= chunk_bytes) return carry();

  const std::size_t cores = std::max(1U, std::thread::hardware_concurrency());
  const std::size_t threads =
      take_threads(std::min({max_threads, cores, (bytes + chunk_bytes - 1) / chunk_bytes}));
  const std::shared_ptr<void> give_back(nullptr, [&](void*) {
    const std::lock_guard lock(mutex_);
    threads_ -= threads;
    threads_given_back_.notify_all();
  });
  std::vector<std::future<void>> others;
  while (others.size() + 1 < threads) others.push_back(std::async(std::launch::async, carry));
  carry();
  for (std::future<void>& other : others) other.get();
}

void Transfers::upload(std::byte* to, const std::byte* from, std::size_t bytes) {
  share_out(bytes, [&](Shuttle& shuttle, Chunks& chunks) {
    while (const auto part = chunks.next()) {
      void* const chunk = shuttle.other_chunk();
      std::memcpy(chunk, from + part->offset, part->bytes);
      shuttle.finish();
      shuttle.start(to + part->offset, chunk, part->bytes);
    }
    shuttle.finish();
  });
}

void Transfers::download(std::byte* to, const std::byte* from, std::size_t bytes) {
  share_out(bytes, [&](Shuttle& shuttle, Chunks& chunks) {
    std::optional<Chunks::Part> arrived;
    const void* arrived_in = nullptr;
    do {
      const auto coming = chunks.next();
      void* const coming_in = shuttle.other_chunk();
      if (coming) shuttle.start(coming_in, from + coming->offset, coming->bytes);
      if (arrived) std::memcpy(to + arrived->offset, arrived_in, arrived->bytes);
      shuttle.finish();
      arrived = coming;
      arrived_in = coming_in;
    } while (arrived);
  });
}

}  // namespace abreast::detail::cuda
