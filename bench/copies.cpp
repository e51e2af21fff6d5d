// Uploads from ordinary memory, and copies that overlap kernels.

#include <algorithm>
#include <numeric>
#include <optional>

#include "dataset.hpp"

namespace ab = abreast;

namespace {

void check_upload(const ab::Array<unsigned>& data) {
  for (std::size_t index = data.size() - 1; index < data.size(); index -= 9'999'991)
    require(data.slice(index, index + 1).to_vector()[0] == index, "an upload is wrong");
}

void add_upload() {
  static constexpr std::size_t count = 500'000'000;
  const std::string row = "a 2 GB upload from ordinary memory";
  for (const bool ours : {false, true}) {
    add_contender(row, ours ? "abreast" : "cudaMemcpy", [ours] {
      const auto values = std::make_shared<std::vector<unsigned>>(count);
      std::iota(values->begin(), values->end(), 0U);
      const auto data = ab::empty<unsigned>(values->size());
      return Contender{[=] {
                         ours ? ab::copy(data, *values).wait()
                              : cuda_memcpy(data.data(), values->data(), data.bytes());
                       },
                       [=] { ab::zero(data).wait(); }, [=] { check_upload(data); }};
    });
  }
  add_contender(row, "cudaMemcpy, had it been pinned", [] {
    const auto values = ab::pinned<unsigned>(count);
    const auto data = ab::empty<unsigned>(count);
    std::iota(values.host().begin(), values.host().end(), 0U);
    return Contender{[=] { cuda_memcpy(data.data(), values.data(), data.bytes()); },
                     [=] { ab::zero(data).wait(); }, [=] { check_upload(data); }};
  });
  add_target(row, "abreast", Bound::times_faster_than, 3, "cudaMemcpy");
}

constexpr std::size_t chunks = 16;
constexpr std::size_t chunk_size = std::size_t{8} << 20;

// Each chunk is uploaded, changed by a kernel that fills the GPU, and downloaded.
struct Pipeline {
  explicit Pipeline(unsigned rounds)
      : job{.kernel = KernelName::full, .grid = chunk_size / 256, .block = 256, .salt = 1, .amount = rounds} {
    std::ranges::fill(in.host(), 5U);
  }

  static ab::Array<unsigned> part(const ab::Array<unsigned>& whole, std::size_t chunk) {
    return whole.slice(chunk * chunk_size, (chunk + 1) * chunk_size);
  }

  void with_abreast(bool in_scope) const {
    std::optional<ab::Concurrent> scope;
    if (in_scope) scope.emplace();
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
      ab::copy(part(on_device, chunk), part(in, chunk));
      submit(job, part(on_device, chunk));
      ab::copy(part(out, chunk), part(on_device, chunk));
    }
    scope.reset();
    ab::wait();
  }

  /// Chunk by chunk. A part is left out where `stream_for` gives no stream.
  template <class StreamFor>
  void by_hand(const StreamFor& stream_for) const {
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
      unsigned* const data = part(on_device, chunk).data();
      if (const HandStream* up = stream_for(chunk, 0)) up->copy(data, part(in, chunk).data(), 4 * chunk_size);
      if (const HandStream* compute = stream_for(chunk, 1)) compute->launch(job, data);
      if (const HandStream* down = stream_for(chunk, 2))
        down->copy(part(out, chunk).data(), data, 4 * chunk_size);
    }
    for (const HandStream& stream : streams) stream.wait();
  }

  // One element in each megabyte is cleared and checked.
  template <class Visit>
  void for_samples(const Visit& visit) const {
    const std::span<unsigned> all = out.host();
    for (std::size_t index = (1 << 18) - 1; index < all.size(); index += 1 << 18) visit(all[index]);
  }

  Job job;
  ab::Array<unsigned> in = ab::pinned<unsigned>(chunks * chunk_size);
  ab::Array<unsigned> out = ab::pinned<unsigned>(chunks * chunk_size);
  ab::Array<unsigned> on_device = ab::empty<unsigned>(chunks * chunk_size);
  std::vector<HandStream> streams{chunks};
};

void add_pipeline(const std::string& longer, unsigned rounds) {
  const std::string row = "16 pinned chunks, longer in " + longer;
  const auto shared = std::make_shared<std::weak_ptr<Pipeline>>();
  const auto add = [&](const std::string& name, bool whole, const std::function<void(const Pipeline&)>& run) {
    add_contender(row, name, [=] {
      const auto pipeline = shared->expired() ? std::make_shared<Pipeline>(rounds) : shared->lock();
      *shared = pipeline;
      return Contender{[=] { run(*pipeline); },
                       [=] { pipeline->for_samples([](unsigned& value) { value = 0; }); },
                       [=] {
                         pipeline->for_samples(
                             [&](unsigned value) { require(!whole || value == 16, "a chunk is wrong"); });
                       }};
    });
  };
  add("the kernels alone", false, [](const Pipeline& p) {
    p.by_hand([&](std::size_t, int part) { return part == 1 ? p.streams.data() : nullptr; });
  });
  add("the copies alone", false, [](const Pipeline& p) {
    p.by_hand([&](std::size_t, int part) { return part == 1 ? nullptr : &p.streams[part]; });
  });
  add("a stream each", true,
      [](const Pipeline& p) { p.by_hand([&](std::size_t chunk, int) { return &p.streams[chunk]; }); });
  for (const bool in_scope : {false, true}) {
    const std::string name = in_scope ? "abreast scope" : "abreast, no scope";
    add(name, true, [in_scope](const Pipeline& p) {
      const ab::Counters before = ab::counters();
      p.with_abreast(in_scope);
      require((ab::counters() - before).launches == chunks, "a pipeline took another path");
    });
    add_target(row, name, Bound::within_times_of, 1.15, "the " + longer + " alone");
  }
}

}  // namespace

void add_copies() {
  add_upload();
  add_pipeline("kernels", 4000);
  add_pipeline("copies", 1200);
}
