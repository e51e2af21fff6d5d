#pragma once

#include <cstdint>
#include <vector>

#include "ptx/module.hpp"

namespace abreast::detail::ptx {

/// Which statement of a function may follow which. The number past the last stands for leaving it.
class ControlFlow {
 public:
  explicit ControlFlow(const Function& function);

  bool forks(std::uint32_t statement) const { return next_[statement].size() > 1; }

  /// The statements that a thread may run after a fork, before it comes to one that every thread from there
  /// comes to.
  std::vector<std::uint32_t> decided_by(std::uint32_t fork) const;

 private:
  static constexpr std::uint32_t nowhere = UINT32_MAX;

  void find_reunions();

  std::vector<std::vector<std::uint32_t>> next_;
  std::vector<std::uint32_t> reunion_;  // each one's immediate post-dominator
};

}  // namespace abreast::detail::ptx
