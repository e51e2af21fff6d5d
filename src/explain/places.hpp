#pragma once

#include <string>
#include <vector>

#include "explain/model.hpp"

namespace abreast::detail::explain {

/// Says where in its program a thread was.
class Places {
 public:
  explicit Places(const trace::Trace& trace);

  /// As much as the trace has of "solver.py:41, aten::item, range \"step\"". Empty where it has nothing.
  std::string at(Index thread, Us time) const;
  std::string of(const Model& model, const HostCall& call) const;

  /// The functions and the loops' bodies that are repeated around a call, as in ApiCall::repeated.
  std::vector<std::string> repeated_around(const Model& model, const HostCall& call) const;

 private:
  /// Visits the ranges that a thread was inside, the innermost first.
  template <class Visit>
  void for_each_range(Index thread, Us time, const Visit& visit) const;

  const trace::Trace& trace_;
  std::vector<Index> parents_;
};

}  // namespace abreast::detail::explain
