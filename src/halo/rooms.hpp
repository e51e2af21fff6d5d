#pragma once

// The memory that an exchange uses.

#include <algorithm>
#include <list>
#include <mutex>

#include "halo/packer.hpp"

namespace abreast::detail::halo {

/// Where one side's values are packed, and where its messages are. Most often they are one array.
struct Buffers {
  Bytes packed;
  Bytes messages;

  bool are_one() const { return packed.data() == messages.data(); }
};

struct Room {
  Buffers out;
  Buffers in{};
  std::shared_ptr<Graph> graph{};  // NCCL's work on them
};

/// The rooms that were used lately. Thread-safe.
class Rooms {
 public:
  enum class Use : std::uint8_t { update, accumulate, packing_alone, sum };
  struct Key {
    std::size_t bytes;
    Use use;
    std::size_t variant = 0;  // whatever else shapes the room

    bool operator==(const Key&) const = default;
  };

  /// Each key has two, so that one field is packed while another is on its way. A field comes back to its
  /// own, which is still in the cache.
  template <class Make>
  Room find(const Key& key, const void* user, const Make& make) {
    constexpr std::size_t most_kept = 16;
    const auto fits = [&](const Kept& each) { return each.key == key; };
    std::list<Kept> dropped;
    std::unique_lock lock(mutex_);
    auto found =
        std::ranges::find_if(kept_, [&](const Kept& each) { return fits(each) && each.last_user == user; });
    if (found == kept_.end() && std::ranges::count_if(kept_, fits) >= 2)
      found = std::ranges::find_if(kept_, fits);
    if (found == kept_.end()) {
      lock.unlock();  // allocating may wait
      Room made = make();
      lock.lock();
      kept_.push_back({key, nullptr, std::move(made)});
    } else {
      kept_.splice(kept_.end(), kept_, found);
    }
    if (kept_.size() > most_kept) dropped.splice(dropped.end(), kept_, kept_.begin());
    kept_.back().last_user = user;
    return kept_.back().room;
  }

 private:
  struct Kept {
    Key key;
    const void* last_user;
    Room room;
  };

  std::mutex mutex_;
  std::list<Kept> kept_;
};

}  // namespace abreast::detail::halo
