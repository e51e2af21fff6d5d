#pragma once

#include "profile/kernel_uses.hpp"
#include "profile/python_loops.hpp"
#include "profile/symbols.hpp"

namespace abreast::detail::profile {

/// Those of a program that has just run on this machine.
class LocalFiles final : public trace::ProgramFiles {
 public:
  std::vector<std::string> places(std::span<const trace::Stack> stacks,
                                  const std::set<std::string>& kernels) override {
    return locate_in_program(stacks, kernels);
  }

  std::map<std::string, trace::KernelUses> uses(std::span<const trace::Stack> stacks,
                                                const std::set<std::string>& kernels,
                                                int compute_capability) override {
    return uses_of_kernels(users_files_in(stacks), kernels, compute_capability);
  }

  std::string repeated(std::span<const trace::PythonLine> frames) override { return loops_.repeated(frames); }

 private:
  PythonLoops loops_;
};

}  // namespace abreast::detail::profile
