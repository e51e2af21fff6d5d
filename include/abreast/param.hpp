#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include "abreast/array.hpp"

namespace abreast {

namespace detail {
std::shared_ptr<ParamState> make_param(const Operand& value);
void set_param(ParamState& param, const Operand& value);
OwnedOperand get_param(const ParamState& param);
}  // namespace detail

/// A value or an Array that a plan reads anew at each run. Copies share it, and any thread may use one.
template <class T>
class Param {
 public:
  explicit Param(const T& value) : state_(detail::make_param(detail::operand_of(value))) {
    static_assert(!std::is_pointer_v<T>, "A Param holds a value or an Array. Wrap a pointer with asarray.");
  }

  /// Runs that have been submitted keep the value that they had.
  void set(const T& value) { detail::set_param(*state_, detail::operand_of(value)); }

  /// Inside one of a plan's host tasks or callbacks, the value that this run has.
  T value() const {
    const detail::OwnedOperand held = detail::get_param(*state_);
    if constexpr (detail::ArrayOperand<T>) {
      return T(*static_cast<const detail::View*>(held.get().data));
    } else {
      std::array<std::byte, sizeof(T)> bytes{};
      std::memcpy(bytes.data(), held.get().data, sizeof(T));
      return std::bit_cast<T>(bytes);
    }
  }

  /// Exchanges two parameters' values, as a time loop does with its buffers.
  void swap_values(Param& other) {
    const T mine = value();
    set(other.value());
    other.set(mine);
  }

 private:
  friend struct detail::OperandOf<Param>;

  std::shared_ptr<detail::ParamState> state_;
};

template <class T>
Param<T> param(const T& value) {
  return Param<T>(value);
}

template <class T>
struct detail::OperandOf<Param<T>> {
  static Operand get(const Param<T>& param) {
    return {.kind = Operand::Kind::param, .data = param.state_.get()};
  }
};

template <class T>
struct detail::ArrayTraits<Param<Array<T>>> {
  using Value = T;
};

}  // namespace abreast
