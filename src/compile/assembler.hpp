#pragma once

#include <cstdint>
#include <span>
#include <string>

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

/// Makes a cubin with nvJitLink, through the cache. `name` is for the log. Throws DeviceError.
Assembly assemble(const std::string& ptx, const std::string& name, std::span<const std::string> options,
                  Target target, const DiskCache& cache);

}  // namespace abreast::detail
