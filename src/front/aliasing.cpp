#include "front/aliasing.hpp"

#include <algorithm>
#include <array>

#include "front/requests.hpp"
#include "front/storage.hpp"
#include "program/ranges.hpp"

namespace abreast::detail {
namespace {

Range memory_of(Core& core, const Operand& value) {
  if (value.kind == Operand::Kind::array) return access_to(view_of(value), false).range;
  const void* address = address_in(core, value);
  return address != nullptr ? core.device().allocation_at(address).value_or(Allocation{}).range : Range{};
}

}  // namespace

Aliasing::Aliasing(const Recording& recording) : core_(*recording.core), copied_(recording.params.size()) {
  const auto bindings = std::make_shared<const Bindings>(recording.params);
  std::vector<Range> ranges;
  for (std::size_t number = 0; number < recording.tasks.size(); ++number) {
    const RecordedTask& task = recording.tasks[number];
    const Request request = recording.request(number, bindings);
    const auto is_param = [&](const Access& access) { return task.param_of(access) >= 0; };
    const bool is_fixed = std::ranges::none_of(request.accesses, is_param);
    for (const Stream stream : request.streams) {
      if (is_fixed && std::ranges::count(streams_, stream) == 0) streams_.push_back(stream);
    }
    for (const Access& access : request.accesses) {
      if (!is_param(access)) {
        ranges.push_back(access.range);
      } else if (access.via.kind == Via::Kind::source || access.via.kind == Via::Kind::destination) {
        copied_[static_cast<std::size_t>(task.param_of(access))] = true;
      }
    }
  }
  fixed_ = merged(std::move(ranges));
}

GraphKey Aliasing::key(const Bindings& bindings) const {
  // For each parameter: its kind, what it is placed against, offset, size, and whether it may hide pointers.
  constexpr std::size_t fields = 5;
  enum Kind : std::uint64_t { no_memory, apart, against_param, in_place };
  GraphKey overlaps(fields * bindings.values.size(), no_memory);
  const auto set = [&](std::size_t param, Kind kind, std::uint64_t anchor, std::uint64_t offset,
                       Range range) {
    std::ranges::copy(std::array<std::uint64_t, fields - 1>{kind, anchor, offset, range.end - range.begin},
                      &overlaps[fields * param]);
  };

  std::vector<std::pair<Range, std::size_t>> arrays;
  for (std::size_t param = 0; param < bindings.values.size(); ++param) {
    const Operand value = bindings.values[param].get();
    if (const Range range = memory_of(core_, value); !range.empty()) arrays.emplace_back(range, param);
    const Scalar scalar = value.element.scalar;
    overlaps[fields * param + fields - 1] =
        scalar == Scalar::pointer || (scalar == Scalar::other && value.kind == Operand::Kind::value) ? 1 : 0;
  }
  std::ranges::sort(arrays);

  for (auto first = arrays.begin(); first != arrays.end();) {
    Range cluster = first->first;
    auto last = first;
    bool pinned_down = false;
    for (; last != arrays.end() && last->first.begin < cluster.end; ++last) {
      cluster.end = std::max(cluster.end, last->first.end);
      pinned_down = pinned_down || copied_[last->second];
    }
    const auto next_fixed = std::ranges::upper_bound(fixed_, cluster.begin, {}, &Range::end);
    pinned_down = pinned_down || (next_fixed != fixed_.end() && next_fixed->begin < cluster.end);

    for (auto each = first; each != last; ++each) {
      const auto [range, param] = *each;
      if (pinned_down) {
        const Operand value = bindings.values[param].get();
        set(param, in_place, value.kind == Operand::Kind::array ? view_of(value).storage->serial : 0,
            range.begin, range);
      } else if (last - first > 1) {
        set(param, against_param, first->second, range.begin - cluster.begin, range);
      } else {
        set(param, apart, 0, 0, {});
      }
    }
    first = last;
  }
  return overlaps;
}

}  // namespace abreast::detail
