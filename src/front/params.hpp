#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "abreast/detail/operand.hpp"

namespace abreast::detail {

class ParamState : public std::enable_shared_from_this<ParamState> {
 public:
  explicit ParamState(OwnedOperand value) : value_(std::move(value)) {}

  void set(OwnedOperand value);
  OwnedOperand get() const;

 private:
  mutable std::mutex mutex_;
  OwnedOperand value_;
};

/// The values that some parameters had at one moment.
struct Bindings {
  std::vector<const ParamState*> params;
  std::vector<OwnedOperand> values;

  explicit Bindings(std::vector<const ParamState*> of);
};

/// A Param whose value a captured function read, and so built into its graph.
struct FrozenParam {
  std::shared_ptr<const ParamState> param;
  OwnedOperand value;
  std::string task;
  bool may_move = false;  // only its type and size are built in

  /// Throws StateError if it has another value now.
  void check() const;
};

inline const ParamState* param_of(const Operand& operand) {
  return operand.kind == Operand::Kind::param ? static_cast<const ParamState*>(operand.data) : nullptr;
}

/// `value` in the place of `param`, which keeps its `read` mark and its part.
inline Operand bound(const Operand& param, const OwnedOperand& value) {
  Operand operand = value.get();
  operand.only_read = param.only_read;
  operand.part = param.part;
  return operand;
}

}  // namespace abreast::detail
