#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "abreast/detail/element.hpp"

namespace abreast::detail {

struct Box;
class Core;
class ParamState;
struct Storage;

/// An array of any element type.
struct View {
  std::shared_ptr<Storage> storage;
  void* data = nullptr;
  std::size_t size = 0;  // in elements
  Element element{};

  std::size_t bytes() const { return size * element.size; }
};

/// Something passed to a task. It refers to the caller's object.
struct Operand {
  enum class Kind : std::uint8_t {
    value,    // `data` points at its bytes
    array,    // ... at a View
    address,  // ... is the bare pointer itself, and `element` its pointee
    param,    // ... at a ParamState
  };

  Kind kind = Kind::value;
  bool to_const = false;   // a pointer to const
  bool only_read = false;  // on the user's word
  bool literal = false;    // a number whose type the user did not choose, as Python's are
  Element element{};
  const void* data = nullptr;
  const Box* part = nullptr;  // all that is used of an array, counted from its start
};

/// An Operand that keeps what it refers to.
class OwnedOperand {
 public:
  explicit OwnedOperand(const Operand& operand);

  Operand get() const;

  std::shared_ptr<const void> original;  // for a binding: the object that it was made from

 private:
  Operand operand_;
  View view_;
  std::shared_ptr<const ParamState> param_;
  std::shared_ptr<const Box> part_;
  std::string bytes_;
};

/// Specialised by each public type that is not passed as a plain value.
template <class T>
struct OperandOf {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_array_v<T>,
                "A kernel takes arrays, pointers and trivially copyable values. Upload host data with "
                "abreast::array(data).");
  static Operand get(const T& value) { return {.element = element_of<T>, .data = std::addressof(value)}; }
};

template <class T>
struct OperandOf<T*> {
  static Operand get(T* pointer) {
    Operand operand{.kind = Operand::Kind::address, .to_const = std::is_const_v<T>, .data = pointer};
    if constexpr (requires { sizeof(T); } && !std::is_void_v<T>) operand.element = element_of<T>;
    return operand;
  }
};

template <>
struct OperandOf<std::nullptr_t> {
  static Operand get(std::nullptr_t) { return {.kind = Operand::Kind::address}; }
};

template <class T>
Operand operand_of(const T& value) {
  return OperandOf<std::remove_cv_t<T>>::get(value);
}

}  // namespace abreast::detail
