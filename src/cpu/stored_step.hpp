#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "program/step.hpp"

namespace abreast::detail::cpu {

/// A Step that owns its launches, their arguments and its waits. Move-only.
class StoredStep {
 public:
  explicit StoredStep(const Step& step);
  StoredStep(StoredStep&&) = default;
  StoredStep& operator=(StoredStep&&) = default;

  Step view() const;
  std::span<const Launch> launches() const { return launches_; }

 private:
  Work work_;
  Mark at_;
  Share share_;
  std::vector<Mark> after_;
  std::vector<Launch> launches_;
  std::vector<const Launch*> members_;
  std::vector<std::byte> arguments_;
};

}  // namespace abreast::detail::cpu
