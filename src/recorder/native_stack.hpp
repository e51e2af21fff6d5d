#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace abreast::detail::recorder {

/// The calling thread's innermost return addresses, and where on its stack each was.
class NativeStack {
 public:
  /// Takes those in frames above `base`, an address on the stack.
  explicit NativeStack(const void* base);

  /// Whether the stack above the same `base` holds the same calls now. It takes nanoseconds, where unwinding
  /// takes microseconds.
  bool is_current() const;

  /// In the form of a spool's stack.
  std::string text() const;

 private:
  struct Return {
    const std::uintptr_t* slot = nullptr;
    std::uintptr_t address = 0;
  };

  std::vector<Return> returns_;
};

}  // namespace abreast::detail::recorder
