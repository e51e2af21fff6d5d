#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "calls/decoder.hpp"

namespace abreast::detail::watch {

/// Something that may lie elsewhere at each call: an argument's memory, or the offsets that a call draws from
/// a Philox generator, which kernels take after its seed.
struct Input {
  Range range;
  std::optional<std::uint64_t> seed{};
};

/// One call of a function, as it was watched.
struct Sighting {
  calls::Decoded work;
  std::vector<Input> inputs;
  std::shared_ptr<const void> claim{};  // on our own arrays that the work uses
};

/// A word in an operation that moves with an input.
struct Slot {
  /// Which bits of the input's address it has. A suspect equals the high half, which has not been seen to
  /// change.
  enum class Bits : std::uint8_t { all, low_half, high_half, suspected_high_half };

  std::uint32_t node = 0;
  std::uint32_t offset = 0;
  std::uint32_t input = 0;
  Bits bits = Bits::all;
  friend auto operator<=>(const Slot&, const Slot&) = default;
};

using InputPair = std::pair<std::uint32_t, std::uint32_t>;

/// What is known of how a function's work depends on where its inputs are.
struct Movement {
  std::vector<Slot> slots;     // in order
  std::vector<bool> may_move;  // by input
  std::set<InputPair>
      ties;  // that must move together, since a word could belong to either, or be their distance
  std::set<InputPair> moved_apart;  // in this comparison or an earlier one
};

struct Comparison {
  std::string why_not;  // the two did other work. Completes "it ...", and gives the fix
  Movement movement;
};

/// An input may move only once it has been seen at two places, with every word that changed by as much
/// explained. `known` is from comparing `earlier` with one before it.
Comparison compare(const Sighting& earlier, const Sighting& later, const Movement* known = nullptr);

}  // namespace abreast::detail::watch
