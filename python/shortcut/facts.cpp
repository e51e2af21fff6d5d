#include "shortcut/facts.hpp"

#include <algorithm>

namespace abreast::shortcut {

bool Facts::still_hold(nb::handle object) const {
  const auto is_unchanged = [&](const auto& guard) {
    return nb::getattr(object, guard.first, nb::handle()).is(guard.second);
  };
  return std::ranges::all_of(guards, is_unchanged) &&
         (must_be_empty.is_none() || nb::len(must_be_empty) == 0);
}

const Facts* FactsByObject::of(nb::handle object) {
  const auto found = known_.find(object.ptr());
  return found != known_.end() && found->second.still_hold(object) ? &found->second : ask_for(object);
}

const Facts* FactsByObject::ask_for(nb::handle object) {
  const nb::object answer = describe_(object);
  if (answer.is_none()) return nullptr;
  const auto data = nb::cast<nb::bytes>(answer[1]);
  Facts facts{nb::cast<std::uint64_t>(answer[0]), {data.c_str(), data.size()}, {}, answer[3], answer[4], {}};
  for (const nb::handle name : answer[2])
    facts.guards.emplace_back(nb::borrow(name), nb::getattr(object, name));
  // What is dropped may run Python, so it leaves the map first.
  facts.weak_reference =
      nb::weakref(object, nb::cpp_function([this, key = object.ptr()](nb::handle) { known_.extract(key); }));
  ++questions_;
  known_.extract(object.ptr());
  ++questions_;  // another thread may have run meanwhile
  const Facts& kept = known_[object.ptr()] = std::move(facts);
  return kept.still_hold(object) ? &kept : nullptr;
}

}  // namespace abreast::shortcut
