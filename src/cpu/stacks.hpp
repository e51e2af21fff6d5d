#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace abreast::detail::cpu {

/// Owns one thread's fibre stacks. Each has a guard below it, while the system has room for one.
class Stacks {
 public:
  Stacks() = default;
  ~Stacks();
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;

  /// Throws OutOfMemory.
  std::span<std::byte> add();

 private:
  void guard(std::byte* pages);

  std::vector<std::byte*> mappings_;
  std::size_t count_ = 0;
  int protected_guards_ = 0;
};

}  // namespace abreast::detail::cpu
