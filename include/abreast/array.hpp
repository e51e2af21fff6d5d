#pragma once

#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "abreast/detail/operand.hpp"
#include "abreast/task.hpp"

namespace abreast {

namespace detail {

struct HostBytes {
  const void* data = nullptr;
  std::size_t size = 0;  // in elements
};

View slice(const View& array, std::size_t first, std::size_t last);
View reinterpret(const View& array, Element element, std::size_t alignment);
bool is_pinned(const View& array);
void wait_for_host(const View& array);
void wait_for(const View& array);
void finish(const View& array);
Task upload(const Operand& to, Element element, HostBytes from);
void download(void* to, std::size_t size, const View& from);
Task copy(const Operand& to, const Operand& from);
Task zero(const Operand& array);

template <class Range, class T>
concept HostRangeOf = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                      std::is_same_v<std::ranges::range_value_t<Range>, T>;

}  // namespace detail

/// A one-dimensional array in device or pinned memory. Copies and slices share the memory, which is freed
/// once the last of them is gone and its tasks have finished. Any number of threads may use one.
template <class T>
class Array {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                "An Array holds a trivially copyable type that is not const.");

 public:
  using value_type = T;

  /// An array with no elements.
  Array() : view_{.storage = nullptr, .element = detail::element_of<T>} {}
  explicit Array(detail::View view) : view_(std::move(view)) {}

  std::size_t size() const { return view_.size; }
  std::size_t bytes() const { return view_.bytes(); }
  bool empty() const { return view_.size == 0; }
  bool is_pinned() const { return detail::is_pinned(view_); }

  /// The bare address, for a stream callback or a struct. Taking it does not wait for the array's tasks.
  T* data() const { return static_cast<T*>(view_.data); }

  /// Elements [first, last). Tasks on disjoint slices run side by side. Throws ArgumentError if out of range.
  Array slice(std::size_t first, std::size_t last) const { return Array(detail::slice(view_, first, last)); }

  /// The same bytes as another type. Throws ArgumentError if their size or alignment does not suit it.
  template <class U>
  Array<U> as() const {
    return Array<U>(detail::reinterpret(view_, detail::element_of<U>, alignof(U)));
  }

  /// Waits for the tasks that write these elements, and copies them out.
  std::vector<T> to_vector() const
    requires(!std::is_same_v<T, bool>)
  {
    std::vector<T> values(size());
    detail::download(values.data(), values.size(), view_);
    return values;
  }

  /// A pinned array's elements, after waiting for every task that uses them. Good until the next such task.
  std::span<T> host() const {
    detail::wait_for_host(view_);
    return {data(), size()};
  }

  /// Blocks until every task that uses these elements has finished.
  void wait() const { detail::wait_for(view_); }

 private:
  friend struct detail::OperandOf<Array>;

  detail::View view_;
};

template <class T>
struct detail::OperandOf<Array<T>> {
  static Operand get(const Array<T>& array) {
    return {.kind = Operand::Kind::array, .element = element_of<T>, .data = &array.view_};
  }
};

namespace detail {

/// An Array, or a Param that holds one.
template <class T>
struct ArrayTraits {};
template <class T>
struct ArrayTraits<Array<T>> {
  using Value = T;
};
template <class A>
using ValueOf = typename ArrayTraits<A>::Value;
template <class A>
concept ArrayOperand = requires { typename ValueOf<A>; };

}  // namespace detail

/// Copies between arrays of one size that do not overlap.
template <detail::ArrayOperand To, detail::ArrayOperand From>
Task copy(const To& to, const From& from) {
  static_assert(std::is_same_v<detail::ValueOf<To>, detail::ValueOf<From>>,
                "copy does not convert elements.");
  return detail::copy(detail::operand_of(to), detail::operand_of(from));
}

/// Uploads from ordinary memory, which may be changed as soon as the call returns.
template <detail::ArrayOperand To, detail::HostRangeOf<detail::ValueOf<To>> From>
Task copy(const To& to, const From& from) {
  return detail::upload(detail::operand_of(to), detail::element_of<detail::ValueOf<To>>,
                        {static_cast<const void*>(std::ranges::data(from)), std::ranges::size(from)});
}

/// Downloads to ordinary memory, and blocks until it is written.
template <class T, detail::HostRangeOf<T> To>
void copy(To&& to, const Array<T>& from) {
  const auto& view = *static_cast<const detail::View*>(detail::operand_of(from).data);
  detail::download(std::ranges::data(to), std::ranges::size(to), view);
}

/// Sets every byte to 0.
template <detail::ArrayOperand A>
Task zero(const A& array) {
  return detail::zero(detail::operand_of(array));
}

}  // namespace abreast
