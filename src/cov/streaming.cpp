#include "cov/streaming.hpp"

#include <cstring>
#include <deque>
#include <future>
#include <thread>
#include <utility>

#include "cov/device_sums.hpp"

namespace abreast::detail::cov {
namespace {

constexpr Count chunk_bytes = Count{16} << 20;
// One thread copies a fifth as fast as the bus.
constexpr Count most_packers = 12;

template <std::size_t Bytes>
void copy_spaced(std::byte* to, const std::byte* from, Count count, Count step) {
  for (Count each = 0; each < count; ++each) std::memcpy(to + each * Count{Bytes}, from + each * step, Bytes);
}

// Each block keeps its type and the way that it lies, and loses its gaps.
void pack_block(const Block& from, const Chunk& chunk, std::byte* to, const Block& packed) {
  const Count bytes = from.value_bytes();
  const bool by_rows = from.lies_by_rows();
  const std::byte* const start = from.data + chunk.first * from.row_step;
  Count lines = by_rows ? chunk.count : from.columns;
  Count length = by_rows ? from.columns : chunk.count;
  const Count step = by_rows ? from.column_step : from.row_step;
  const Count line_step = by_rows ? from.row_step : from.column_step;
  if (by_rows && line_step == length * step) length *= std::exchange(lines, 1);
  for (Count line = 0; line < lines && bytes != 0; ++line) {
    std::byte* const out = to + line * (by_rows ? packed.row_step : packed.column_step);
    if (step == bytes) {
      std::memcpy(out, start + line * line_step, static_cast<std::size_t>(length * bytes));
    } else {
      abreast_cov::with_type(from.type, [&](auto value) {
        copy_spaced<sizeof value>(out, start + line * line_step, length, step);
      });
    }
  }
}

// Room for one chunk on the host and on the device.
class Slot {
 public:
  Slot(const Runtime& runtime, std::span<const Block> blocks, Count height) : blocks_(blocks) {
    constexpr Count alignment = 128;
    Count size = 0;
    for (const Block& block : blocks) {
      offsets_.push_back(size);
      size += (height * block.columns * block.value_bytes() + alignment - 1) / alignment * alignment;
    }
    pinned_ = runtime.pinned<std::byte>(static_cast<std::size_t>(size));
    on_device_ = runtime.empty<std::byte>(pinned_.size());
    for (std::size_t each = 0; const Block& block : blocks) {
      const Count bytes = block.value_bytes();
      packed_.push_back({on_device_.data() + offsets_[each++], block.type, block.columns,
                         block.lies_by_rows() ? block.columns * bytes : bytes,
                         block.lies_by_rows() ? bytes : height * bytes});
    }
    rows_.emplace(runtime, std::span(packed_).first(packed_.size() - 1), packed_.back(), Regions{on_device_});
  }

  /// Waits for its last upload first.
  void start_packing(const Chunk& chunk, std::launch how) {
    std::byte* const room = pinned_.host().data();
    chunk_ = chunk;
    packing_ = std::async(how, [this, room] {
      for (std::size_t each = 0; each < blocks_.size(); ++each)
        pack_block(blocks_[each], *chunk_, room + offsets_[each], packed_[each]);
    });
  }

  void add_to(DeviceSums& sums) {
    packing_.get();
    copy(on_device_, pinned_);
    sums.add(*rows_, 0, *chunk_);
  }

 private:
  std::span<const Block> blocks_;
  std::vector<Count> offsets_;
  std::vector<Block> packed_;
  Array<std::byte> pinned_;
  Array<std::byte> on_device_;
  std::optional<DeviceRows> rows_;
  std::optional<Chunk> chunk_;
  // Last, so that an exception waits for it before anything else goes.
  std::future<void> packing_;
};

}  // namespace

void stream_through_device(Moments& moments, const Rows& rows, const Progress& progress) {
  std::vector<Block> blocks = rows.blocks;
  blocks.push_back({reinterpret_cast<const std::byte*>(rows.weights.data()), Type::float64,
                    rows.weights.empty() ? 0 : 1, sizeof(double)});
  Count row_bytes = 0;
  for (const Block& block : blocks) row_bytes += block.columns * block.value_bytes();

  DeviceSums sums(moments, std::clamp<Count>(chunk_bytes / row_bytes, 1, rows.count));
  const Count height = sums.most_rows();
  const Count chunks = (rows.count + height - 1) / height;
  const Count packers = std::clamp<Count>(std::thread::hardware_concurrency(), 1, most_packers);
  // Two more are being uploaded and summed.
  std::deque<Slot> slots;
  while (std::ssize(slots) < std::min(chunks, packers + 2))
    slots.emplace_back(moments.runtime, blocks, height);
  const auto slot_for = [&](Count chunk) -> Slot& {
    return slots[static_cast<std::size_t>(chunk) % slots.size()];
  };

  for (Count started = 0, added = 0; added < chunks; ++added) {
    for (; started < std::min(chunks, added + packers); ++started)
      slot_for(started).start_packing({rows, started * height, height},
                                      chunks == 1 ? std::launch::deferred : std::launch::async);
    slot_for(added).add_to(sums);
    progress(static_cast<double>(added) / static_cast<double>(chunks));
  }
}

}  // namespace abreast::detail::cov
