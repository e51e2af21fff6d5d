#pragma once

#include <string>
#include <utility>

#include "program/cost_model.hpp"

namespace abreast::detail::watch {

/// Calls that run the function, since watching it has failed.
class Pause {
 public:
  void begin(std::string reason) {
    why = std::move(reason);
    calls_left = length_ = length_ != 0 ? costs::growth_of_a_pause * length_ : costs::first_pause_calls;
  }

  std::string why;
  std::size_t calls_left = 0;

 private:
  std::size_t length_ = 0;
};

}  // namespace abreast::detail::watch
