#include "ptx/value_flow.hpp"

#include <boost/container/small_vector.hpp>
#include <utility>

namespace abreast::detail::ptx {

bool may_be_global(const Value& address, Space space) {
  if (space != Space::generic) return space == Space::global;
  return address.is_loose || (address.bases >> private_spaces).any();
}

ValueFlow::ValueFlow() : values_(constant) {
  add({.is_loose = true});
  add_origin(loaded, false);
  for (Id space = 0; space < private_spaces; ++space) rules_.push_back({Rule::leak, space, escaped, space});
}

ValueFlow::Id ValueFlow::add(Value first) {
  values_.push_back(first);
  return static_cast<Id>(values_.size() - 1);
}

ValueFlow::Id ValueFlow::add_origin(std::size_t origin, bool is_sure_address) {
  const Origins only = Origins().set(origin);
  return add({only, only, !is_sure_address});
}

// A value only grows, a few hundred times at most, so this takes time in proportion to the rules.
void ValueFlow::solve() {
  std::vector<boost::container::small_vector<std::uint32_t, 2>> readers(values_.size());
  for (std::uint32_t number = 0; number < rules_.size(); ++number) {
    const Rule& rule = rules_[number];
    readers[rule.one].push_back(number);
    if (rule.other != rule.one) readers[rule.other].push_back(number);
    const bool may_load_privately = rule.kind == Rule::load && rule.space != Space::global;
    for (Id space = 0; space < private_spaces && may_load_privately; ++space)
      readers[space].push_back(number);
    apply(rule);
  }
  std::vector<std::size_t> last_round(values_.size());
  for (std::size_t round = 1; !changed_.empty(); ++round) {
    for (const Id id : std::exchange(changed_, {})) {
      if (std::exchange(last_round[id], round) == round) continue;
      for (const std::uint32_t number : readers[id]) apply(rules_[number]);
    }
  }
}

void ValueFlow::apply(const Rule& rule) {
  const Value& one = values_[rule.one];
  const Value& other = values_[rule.other];
  switch (rule.kind) {
    case Rule::copy:
      return widen(rule.to, one);
    case Rule::mix:
      return widen(rule.to, {one.parts, {}, true});
    case Rule::sum:
      return widen(rule.to,
                   {one.parts | other.parts, one.bases | other.bases, one.is_loose && other.is_loose});
    case Rule::vouch:
      return widen(rule.to, {one.parts, one.bases, one.is_loose && one.bases[loaded]});
    case Rule::load:
    case Rule::store:
      return apply_access(rule);
    case Rule::leak:  // whoever has a private address can read and write there
      if (!one.parts[rule.to]) return;
      widen(escaped, other);
      return widen(rule.to, values_[data]);
  }
}

void ValueFlow::apply_access(const Rule& rule) {
  const Value address = values_[rule.one];
  for (Id space = 0; space < private_spaces && rule.space != Space::global; ++space) {
    if (!address.parts[space] && rule.space != static_cast<Space>(space)) continue;
    if (rule.kind == Rule::store) {
      widen(space, values_[rule.other]);
    } else {
      widen(rule.to, values_[space]);
      widen(rule.to, {Origins().set(merged)});
    }
  }
  if (!may_be_global(address, rule.space)) return;
  rule.kind == Rule::store ? widen(escaped, values_[rule.other]) : widen(rule.to, values_[data]);
}

void ValueFlow::widen(Id id, const Value& by) {
  Value& value = values_[id];
  const Value wider{value.parts | by.parts, value.bases | by.bases, value.is_loose || by.is_loose};
  if (wider == value) return;
  value = wider;
  changed_.push_back(id);
}

}  // namespace abreast::detail::ptx
