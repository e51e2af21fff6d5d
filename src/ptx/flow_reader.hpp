#pragma once

#include <unordered_map>
#include <vector>

#include "ptx/module.hpp"
#include "ptx/value_flow.hpp"

namespace abreast::detail::ptx {

/// The values that a kernel starts from.
struct Given {
  std::vector<ValueFlow::Id> first_words;  // of each parameter; its other words follow
  std::unordered_map<const Variable*, ValueFlow::Id> variables;
};

struct Accesses {
  struct Access {
    ValueFlow::Id address = 0;
    Space space = Space::generic;
  };

  std::vector<Access> reads;
  std::vector<Access> writes;
  std::vector<ValueFlow::Id> vouched;  // that the compiler takes for addresses
  bool prints = false;                 // which reads strings, by addresses on the stack
  bool is_partial = false;
};

/// Gives `flow` the rules of each instruction of the kernel, and of the functions that it calls.
Accesses read_flow(const Module& module, const Function& kernel, const Given& given, ValueFlow& flow);

}  // namespace abreast::detail::ptx
