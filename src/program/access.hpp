#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace abreast::detail {

/// Never 0, which stands for no task.
using TaskId = std::uint64_t;

/// The bytes [begin, end).
struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  std::size_t size() const { return end - begin; }
  bool empty() const { return begin == end; }
  bool overlaps(Range other) const {
    return begin < other.end && other.begin < end && !empty() && !other.empty();
  }
  bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
  friend auto operator<=>(Range, Range) = default;
};

/// Addresses above these name things other than memory.
inline constexpr Range all_memory{0, std::uintptr_t{1} << 63};

inline Range range_at(const void* data, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(data);
  return {begin, begin + bytes};
}

/// Keeps the first `length` of every `period` bytes. One comb makes a range a box with rows, and two make it
/// one with planes. The default keeps all.
struct Comb {
  std::uint32_t period = 0;
  std::uint32_t length = 0;
  friend auto operator<=>(Comb, Comb) = default;
};
using Combs = std::array<Comb, 2>;  // those in use come first

/// What ties a task to an earlier one, for printed schedules.
struct Via {
  enum class Kind : std::uint8_t {
    argument,
    reads,
    writes,
    variable,
    source,
    destination,
    everything,  // one of the two may reach any memory
    order,       // no data passes, so neither does a failure
    other,
  };

  Kind kind = Kind::other;
  std::uint16_t index = 0;

  friend bool operator==(Via, Via) = default;
};

struct Access {
  Range range;
  bool writes = false;
  bool is_forgotten_when_freed = false;  // so Hazards may keep its place for good
  bool is_part = false;                  // of an array that the task is given whole
  Via via{};
  std::int32_t operand = -1;  // which of the call's operands gave it, if one did
  // Where Hazards found this range last. It makes the lookup O(1), and any value is safe.
  std::uint32_t* hint = nullptr;
  Combs combs{};  // counted from the range's start. Leaving them out is always safe

  bool has_gaps() const { return combs[0].period != 0; }
};

struct Dependency {
  TaskId task = 0;
  Via via{};
};

}  // namespace abreast::detail
