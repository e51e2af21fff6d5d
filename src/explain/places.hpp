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

 private:
  const trace::Trace& trace_;
  std::vector<Index> parents_;
};

}  // namespace abreast::detail::explain
