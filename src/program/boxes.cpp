#include "program/boxes.hpp"

#include <algorithm>
#include <vector>

namespace abreast::detail {
namespace {

// How far the box reaches into each period, from where it starts.
std::uintptr_t length_within(const Box& box, std::uint32_t period) {
  std::uintptr_t length = box.range.size();
  for (const Comb comb : box.combs) {
    if (comb.period != 0 && comb.period % period == 0) length = std::min<std::uintptr_t>(length, comb.length);
  }
  return length;
}

}  // namespace

bool Box::has(std::uintptr_t address) const {
  return range.contains({address, address + 1}) && std::ranges::all_of(combs, [&](Comb comb) {
           return comb.period == 0 || (address - range.begin) % comb.period < comb.length;
         });
}

bool Box::may_overlap(const Box& other) const {
  const auto separates = [&](Comb comb) {
    if (comb.period == 0) return false;
    const std::uintptr_t ahead =
        (other.range.begin % comb.period + comb.period - range.begin % comb.period) % comb.period;
    return ahead >= length_within(*this, comb.period) &&
           ahead + length_within(other, comb.period) <= comb.period;
  };
  return range.overlaps(other.range) && std::ranges::none_of(combs, separates) &&
         std::ranges::none_of(other.combs, separates);
}

Box box_around(std::span<const Axis> axes, std::size_t element_size) {
  if (std::ranges::any_of(axes, [](const Axis& axis) { return axis.first >= axis.end; })) return {};
  std::vector<Axis> inner_first;
  for (const Axis& axis : axes) {
    if (axis.size == 1 || axis.stride == 0) continue;
    inner_first.push_back(
        axis.stride > 0 ? axis : Axis{axis.size, -axis.stride, axis.size - axis.end, axis.size - axis.first});
  }
  std::ranges::sort(inner_first, {}, &Axis::stride);

  std::int64_t begin = 0;
  auto length = static_cast<std::int64_t>(element_size);
  std::vector<Comb> combs;
  for (auto axis = inner_first.begin(); axis != inner_first.end(); ++axis) {
    const std::int64_t period = axis->stride;
    const bool repeats =
        std::all_of(axis, inner_first.end(), [&](const Axis& outer) { return outer.stride % period == 0; });
    if (repeats && length < period && period <= UINT32_MAX)
      combs.push_back({static_cast<std::uint32_t>(period), static_cast<std::uint32_t>(length)});
    begin += axis->first * period;
    length += (axis->end - 1 - axis->first) * period;
  }
  // One that keeps the whole range says nothing. Of the rest, those that keep least say most.
  std::erase_if(combs, [&](Comb comb) { return comb.length >= length; });
  std::ranges::sort(combs, {}, [](Comb comb) { return static_cast<double>(comb.length) / comb.period; });
  Box box{{static_cast<std::uintptr_t>(begin), static_cast<std::uintptr_t>(begin + length)}};
  std::copy_n(combs.begin(), std::min(combs.size(), box.combs.size()), box.combs.begin());
  return box;
}

}  // namespace abreast::detail
