#pragma once

#include <cstdint>
#include <memory>

#include "abreast/abreast.h"
#include "abreast/error.hpp"

namespace abreast {
class Kernel;
class Report;
class Reservation;
}  // namespace abreast

namespace abreast::detail {
struct View;
}  // namespace abreast::detail

namespace abreast::detail::c {

class Caller;
struct SeededPlan;
struct SharedProfile;

/// A handle's top byte, so that one which was released can still be named.
enum class HandleKind : std::uint8_t { caller = 0xA1, array, kernel, plan, reservation, profile, report };

inline HandleKind kind_of(abreast_handle handle) { return static_cast<HandleKind>(handle >> 56); }

class BadHandle : public Error {
 public:
  using Error::Error;
};

/// What a handle of one kind refers to.
template <HandleKind Kind, class Object>
struct Table {
  static abreast_handle add(std::shared_ptr<Object> object);

  /// Throws BadHandle. The object outlasts a release by another thread.
  static std::shared_ptr<Object> get(abreast_handle handle);
};

using Callers = Table<HandleKind::caller, Caller>;
using Arrays = Table<HandleKind::array, View>;
using Kernels = Table<HandleKind::kernel, Kernel>;
using Plans = Table<HandleKind::plan, SeededPlan>;
using Reservations = Table<HandleKind::reservation, Reservation>;
using Profiles = Table<HandleKind::profile, SharedProfile>;
using Reports = Table<HandleKind::report, Report>;

abreast_handle add_handle(HandleKind kind, std::shared_ptr<void> object);

/// These give null for a handle that is not in use.
std::shared_ptr<void> find_handle(abreast_handle handle);
std::shared_ptr<void> remove_handle(abreast_handle handle);

[[noreturn]] void throw_bad_handle(HandleKind wanted, abreast_handle given);

template <HandleKind Kind, class Object>
abreast_handle Table<Kind, Object>::add(std::shared_ptr<Object> object) {
  return add_handle(Kind, std::move(object));
}

template <HandleKind Kind, class Object>
std::shared_ptr<Object> Table<Kind, Object>::get(abreast_handle handle) {
  auto found = kind_of(handle) == Kind ? find_handle(handle) : nullptr;
  if (!found) throw_bad_handle(Kind, handle);
  return std::static_pointer_cast<Object>(std::move(found));
}

}  // namespace abreast::detail::c
