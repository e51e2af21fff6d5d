#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "compile/compiler.hpp"

namespace abreast::detail {

struct Assembly {
  enum class Outcome : std::uint8_t {
    assembled,
    rejected,  // the PTX is wrong
    unable,  // the driver may yet load it: nvJitLink is missing or too old, or could not share out registers
  };

  Outcome outcome = Outcome::unable;
  std::string cubin{};
  std::string log{};
};

class OtherAssembler {
 public:
  virtual ~OtherAssembler() = default;
  virtual Assembly assemble(const std::string& ptx, std::span<const std::string> options,
                            Target target) const = 0;
};

/// Makes a cubin with nvJitLink, through the cache. `name` is for the log. Throws DeviceError.
Assembly assemble(const std::string& ptx, const std::string& name, std::span<const std::string> options,
                  Target target, const DiskCache& cache);

/// The same, but where a callee takes more registers than its kernel's bounds allow, it limits every
/// function to those. That may slow the module's other kernels.
Assembly assemble_with_fewer_registers(const std::string& ptx, const std::string& name,
                                       std::vector<std::string> options, Target target,
                                       const DiskCache& cache);

}  // namespace abreast::detail
