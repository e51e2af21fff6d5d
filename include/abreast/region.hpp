#pragma once

#include <vector>

#include "abreast/array.hpp"
#include "abreast/param.hpp"

namespace abreast {

/// Memory that a task declares: an array, a Param, or a bare pointer, which stands for its whole allocation.
class Region {
 public:
  template <class T>
  Region(const Array<T>& array) : operand_(detail::operand_of(array)) {}
  template <class T>
  Region(const Param<T>& param) : operand_(detail::operand_of(param)) {}
  template <class T>
  Region(T* pointer) : operand_(detail::operand_of(pointer)) {}

 private:
  friend struct detail::Handles;

  detail::OwnedOperand operand_;
};

using Regions = std::vector<Region>;

namespace detail {

struct ReadOnly {
  OwnedOperand operand;
};

template <>
struct OperandOf<ReadOnly> {
  static Operand get(const ReadOnly& wrapped) {
    Operand operand = wrapped.operand.get();
    operand.only_read = true;
    return operand;
  }
};

}  // namespace detail

/// Promises that the kernel only reads this argument, though its parameter is not `const`.
template <class T>
detail::ReadOnly read(const T& argument) {
  return {detail::OwnedOperand(detail::operand_of(argument))};
}

}  // namespace abreast
