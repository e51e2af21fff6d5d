#pragma once

#include <functional>
#include <optional>

#include "front/handles.hpp"

namespace abreast::detail {

/// A language does its own bookkeeping around each run that the host submits.
struct Repetition {
  std::function<Task()> run;
  std::size_t times = 1;
  std::optional<View> until{};
  bool may_loop_on_device = true;  // every run is the same
};

struct Repeated {
  Task last;
  std::size_t runs = 0;
};

/// For a bool or a real number.
Flag flag_at(const void* address, Element element);

/// With a flag it blocks until the loop has ended. Throws ArgumentError for a flag that is not one real
/// number.
Repeated repeat(const Plan& plan, const Repetition& how);

}  // namespace abreast::detail
