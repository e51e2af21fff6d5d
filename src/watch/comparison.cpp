#include "watch/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "watch/words.hpp"

namespace abreast::detail::watch {
namespace {

constexpr std::string_view pass_it_in =
    "Pass what changes as an argument, or keep it in an array on the GPU and change that in place";

bool has_same_shape(const Operation& one, const Operation& other) {
  const auto sizes = [](const Launch& each) {
    return std::tie(each.grid, each.block, each.shared_bytes, each.cooperative);
  };
  return std::visit(Overloaded{[&](const Launch& a, const Launch& b) {
                                 return calls::is_same_kernel(*a.kernel, *b.kernel) && sizes(a) == sizes(b);
                               },
                               [](const Copy& a, const Copy& b) { return a.bytes == b.bytes; },
                               [](const Fill& a, const Fill& b) {
                                 return a.bytes == b.bytes && a.value == b.value && a.width == b.width;
                               },
                               [](const auto&, const auto&) { return false; }},
                    one, other);
}

bool has_same_shape(const calls::Decoded& one, const calls::Decoded& other) {
  const auto same = [&](const Node& a, const Node& b) {
    return has_same_shape(a.operation, b.operation) &&
           std::ranges::equal(one.program.follows(a), other.program.follows(b));
  };
  return one.streams == other.streams && std::ranges::equal(one.program.nodes(), other.program.nodes(), same);
}

// An iterator may point just past the end.
bool reaches(Range range, std::uint64_t word) { return range.begin <= word && word <= range.end; }

bool is_temporary(const Sighting& sighting, std::uint64_t address) {
  return std::ranges::any_of(sighting.work.blocks, [&](Range block) { return reaches(block, address); });
}

class Comparer {
 public:
  Comparer(const Sighting& earlier, const Sighting& later, const Movement* known)
      : earlier_(earlier), later_(later) {
    if (known != nullptr) result_.movement.moved_apart = known->moved_apart;
    for (std::uint32_t input = 0; input < later.inputs.size(); ++input) {
      result_.movement.may_move.push_back(shift(input) != 0);
      if (shift(input) != 0 && !later.inputs[input].seed) moved_arrays_.push_back(input);
    }
    note_distances();
  }

  Comparison run() && {
    for (node_ = 0; node_ < later_.work.program.size() && result_.why_not.empty(); ++node_) {
      before_.read(earlier_.work.program[node_].operation);
      now_.read(later_.work.program[node_].operation);
      unexplained_.clear();
      for (std::uint32_t offset = 0; offset < now_.bytes(); offset += Words::size_of_one) {
        if (before_.at(offset) != now_.at(offset) && !explains(offset)) unexplained_.push_back(offset);
      }
      if (!unexplained_.empty()) judge_the_rest();
      for (std::uint32_t half = 0; half < now_.bytes() && !distances_.empty(); half += 4) {
        const auto [first, last] = distances_.equal_range(static_cast<std::uint32_t>(now_.at(half, 4)));
        for (auto each = first; each != last; ++each) result_.movement.ties.insert(each->second);
      }
    }
    for (const std::uint32_t input : moved_arrays_) result_.movement.may_move[input] = !hides_an_address_;
    return std::move(result_);
  }

 private:
  std::uint64_t shift(std::uint32_t input) const {
    return later_.inputs[input].range.begin - earlier_.inputs[input].range.begin;
  }

  // A kernel may be given the distance between two arrays, which has not changed if they moved together.
  void note_distances() {
    for (const std::uint32_t one : moved_arrays_) {
      for (const std::uint32_t other : moved_arrays_) {
        const InputPair pair = std::minmax(one, other);
        if (shift(one) != shift(other)) result_.movement.moved_apart.insert(pair);
        if (one == other || result_.movement.moved_apart.contains(pair)) continue;
        const std::uint64_t distance = later_.inputs[one].range.begin - later_.inputs[other].range.begin;
        for (int unit = 0; unit <= 4; ++unit)
          distances_.emplace(static_cast<std::uint32_t>(distance >> unit), pair);
      }
    }
  }

  bool moves_with(std::uint32_t offset, std::uint32_t input, bool may_be_near) const {
    const auto& [range, seed] = later_.inputs[input];
    const std::uint64_t margin = may_be_near && !seed ? range.size() + costs::allocation_alignment : 0;
    return now_.at(offset) - before_.at(offset) == shift(input) &&
           reaches({range.begin - margin, range.end + margin}, now_.at(offset));
  }

  bool add_slot(std::uint32_t offset, bool may_be_near) {
    std::optional<std::uint32_t> found;
    for (std::uint32_t input = 0; input < later_.inputs.size(); ++input) {
      const std::optional<std::uint64_t>& seed = later_.inputs[input].seed;
      if (!moves_with(offset, input, may_be_near)) continue;
      if (seed && (offset == 0 || now_.at(offset - Words::size_of_one) != *seed)) continue;
      if (!found) found = input;
      if (*found != input) result_.movement.ties.emplace(*found, input);
    }
    if (found) result_.movement.slots.push_back({node_, offset, *found});
    return found.has_value();
  }

  bool explains(std::uint32_t offset) {
    if (offset + Words::size_of_one > now_.bytes()) return false;
    const std::uint64_t word = now_.at(offset);
    // Allocators put a temporary next to an argument, and in a chain of calls it may move by just as much.
    const auto block =
        std::ranges::find_if(later_.work.blocks, [&](Range each) { return each.contains({word, word + 1}); });
    const bool is_inside_a_temporary = block != later_.work.blocks.end();
    if (is_inside_a_temporary && is<Launch>(later_.work.program[node_].operation) &&
        std::ranges::any_of(moved_arrays_,
                            [&](auto input) { return moves_with(offset, input, word != block->begin); })) {
      result_.why_not =
          "allocates memory that cannot be told from its neighbours'. Allocate it once, outside the function";
    }
    // One that is only near an array is left over from an earlier call, or is for a loop that begins outside
    // the array. Moving it is harmless or right.
    const bool found = !is_inside_a_temporary && (add_slot(offset, false) || add_slot(offset, true));
    return found || (is_temporary(earlier_, before_.at(offset)) && is_temporary(later_, word));
  }

  // A structure's padding may hold anything, so a change there counts only if it looks like an address.
  void judge_the_rest() {
    const auto* launch = std::get_if<Launch>(&later_.work.program[node_].operation);
    if (launch == nullptr) {
      result_.why_not = fmt::format("copies or fills other memory at each call. {}", pass_it_in);
      return;
    }
    const std::vector<Parameter>& parameters = launch->kernel->description.signature.parameters;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      const Parameter& each = parameters[index];
      if (each.kind == Parameter::Kind::structure ||
          before_.at(each.offset, each.size) == now_.at(each.offset, each.size) ||
          std::ranges::count(unexplained_, each.offset - each.offset % Words::size_of_one) == 0)
        continue;
      result_.why_not = fmt::format("gives the kernel {} another argument {} at each call. {}",
                                    launch->kernel->name(), index + 1, pass_it_in);
      return;
    }
    for (const std::uint32_t offset : unexplained_) {
      for (std::uint32_t half = offset; half < std::min(offset + 8, now_.bytes()); half += 4)
        hides_an_address_ = (!add_half_slot(half) && follows_an_array(half)) || hides_an_address_;
    }
  }

  // cuDNN leaves the low half of its input's address in a structure's padding. To move it is harmless if it
  // is that, and right if it is used. The low byte may be a flag's, so that must not change.
  bool add_half_slot(std::uint32_t offset) {
    const auto starts_there = [&](std::uint32_t input) {
      return holds_bits(offset, input, 0, 4) &&
             (earlier_.inputs[input].range.begin | shift(input)) % 256 == 0;
    };
    if (std::ranges::count_if(moved_arrays_, starts_there) != 1) return false;
    const std::uint32_t input = *std::ranges::find_if(moved_arrays_, starts_there);
    result_.movement.slots.push_back({node_, offset, input, Slot::Bits::low_half});
    const bool has_carried =
        (earlier_.inputs[input].range.begin ^ later_.inputs[input].range.begin) >> 32 != 0;
    for (std::uint32_t other = 0; other < now_.bytes(); other += 4) {
      // Above its 16 bits, an address may have a tag.
      if (!holds_bits(other, input, 32, 2) || ends_a_known_address(other)) continue;
      const auto is_its_high_half = [&](std::uint32_t each) { return holds_bits(other, each, 32, 4); };
      const bool is_sure = has_carried && is_its_high_half(input) &&
                           std::ranges::count_if(moved_arrays_, is_its_high_half) == 1;
      result_.movement.slots.push_back(
          {node_, other, input, is_sure ? Slot::Bits::high_half : Slot::Bits::suspected_high_half});
    }
    return true;
  }

  // Of the input's address, in both calls.
  bool holds_bits(std::uint32_t offset, std::uint32_t input, int lowest, std::uint32_t bytes) const {
    const auto bits = [&](const Sighting& of) {
      return (of.inputs[input].range.begin >> lowest) % (1ULL << 8 * bytes);
    };
    return offset + 4 <= now_.bytes() && before_.at(offset, bytes) == bits(earlier_) &&
           now_.at(offset, bytes) == bits(later_);
  }

  bool ends_a_known_address(std::uint32_t offset) const {
    if (offset % Words::size_of_one == 0) return false;
    const std::uint64_t word = now_.at(offset - 4);
    const auto& parameters =
        std::get<Launch>(later_.work.program[node_].operation).kernel->description.signature.parameters;
    return std::ranges::any_of(parameters,
                               [&](const Parameter& each) {
                                 return each.offset == offset - 4 && each.size == sizeof word;
                               }) ||
           is_temporary(later_, word) ||
           std::ranges::any_of(later_.inputs, [&](const Input& each) { return reaches(each.range, word); });
  }

  // Whether these 4 bytes hold an address in or near an array, or the distance between two, in any unit up to
  // 256 bytes.
  bool follows_an_array(std::uint32_t offset) const {
    const auto follows = [&](std::uint64_t origin, std::uint64_t change, std::uint64_t least,
                             std::uint64_t most) {
      for (int unit = 0; unit <= 8 && change != 0; ++unit) {
        const auto scaled = [&](std::uint64_t bytes) { return static_cast<std::uint32_t>(bytes >> unit); };
        const auto value = static_cast<std::uint32_t>(now_.at(offset, 4));
        if (static_cast<std::uint32_t>(value - before_.at(offset, 4)) == scaled(change) &&
            value - scaled(origin - least) <= (least + most) >> unit)
          return true;
      }
      return false;
    };
    return std::ranges::any_of(moved_arrays_, [&](std::uint32_t one) {
      const Range own = later_.inputs[one].range;
      if (follows(own.begin, shift(one), own.size() / 2, own.size() + own.size() / 2)) return true;
      for (std::uint32_t other = 0; other < later_.inputs.size(); ++other) {
        const Range theirs = later_.inputs[other].range;
        const std::uint64_t change = shift(one) - shift(other);
        if (follows(own.begin - theirs.begin, change, theirs.size(), own.size()) ||
            follows(theirs.begin - own.begin, -change, own.size(), theirs.size()))
          return true;
      }
      return false;
    });
  }

  const Sighting& earlier_;
  const Sighting& later_;
  std::vector<std::uint32_t> moved_arrays_;
  std::unordered_multimap<std::uint32_t, InputPair> distances_;  // in bytes or in elements
  Comparison result_;
  bool hides_an_address_ = false;

  std::uint32_t node_ = 0;
  Words before_;
  Words now_;
  std::vector<std::uint32_t> unexplained_;
};

}  // namespace

Comparison compare(const Sighting& earlier, const Sighting& later, const Movement* known) {
  if (earlier.inputs.size() != later.inputs.size() || !has_same_shape(earlier.work, later.work))
    return {fmt::format("queues other work, or uses other streams, from call to call. {}", pass_it_in), {}};
  if (earlier.work.uploads != later.work.uploads)
    return {
        "copies other data from the host at each call. Upload it outside the function, and pass the array in",
        {}};
  Comparison result = Comparer(earlier, later, known).run();
  Movement& movement = result.movement;
  for (std::uint32_t input = 0; input < later.inputs.size(); ++input) {
    const bool stayed = earlier.inputs[input].range.begin == later.inputs[input].range.begin;
    if (later.inputs[input].seed && std::ranges::count(movement.slots, input, &Slot::input) == 0 &&
        result.why_not.empty())
      result.why_not =
          "draws random numbers in a way that cannot be replayed. Draw them outside the function";
    if (!stayed || known == nullptr || !known->ties.empty() || !known->may_move[input]) continue;
    movement.may_move[input] = true;
    std::ranges::copy_if(known->slots, std::back_inserter(movement.slots),
                         [&](Slot slot) { return slot.input == input; });
  }
  std::ranges::sort(movement.slots);
  return result;
}

}  // namespace abreast::detail::watch
