#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <cstring>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "cpu/host_module.hpp"

namespace abreast::detail::cpu {

/// An environment variable, for as long as this lives.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;

 private:
  const char* name_;
  std::optional<std::string> old_;
};

inline HostModule build(const Source& source, const std::vector<std::string>& instantiations = {}) {
  return {source, instantiations, DiskCache::from_environment()};
}

inline const HostKernel& kernel_of(const HostModule& module, const std::string& name) {
  for (const HostKernel& kernel : module.kernels()) {
    if (kernel.description.name == name) return kernel;
  }
  throw std::out_of_range("no kernel " + name);
}

/// Arguments packed at an odd address, since a kernel may assume no alignment.
class Packed {
 public:
  template <class... Arguments>
  explicit Packed(const HostKernel& kernel, const Arguments&... arguments)
      : bytes_(kernel.description.signature.size + 1) {
    [[maybe_unused]] std::size_t index = 0;
    (put(kernel.description.signature.parameters.at(index++), std::as_bytes(std::span(&arguments, 1))), ...);
  }

  const std::byte* data() const { return bytes_.data() + 1; }

 private:
  void put(const Parameter& parameter, std::span<const std::byte> value) {
    if (value.size() != parameter.size) throw std::invalid_argument("wrong size for " + parameter.spelling);
    std::memcpy(&bytes_.at(parameter.offset + 1), value.data(), value.size());
  }

  std::vector<std::byte> bytes_;
};

template <class... Arguments>
void launch(const HostKernel& kernel, Dim3 grid, Dim3 block, const Arguments&... arguments) {
  kernel.run({grid, block, max_shared_bytes, Packed(kernel, arguments...).data()}, 0, grid.count());
}

/// What a kernel writes to its first parameter.
template <class T, class... Arguments>
std::vector<T> output_of(const HostKernel& kernel, Dim3 grid, Dim3 block, std::size_t count,
                         const Arguments&... arguments) {
  std::vector<T> output(count);
  launch(kernel, grid, block, output.data(), arguments...);
  return output;
}

template <class Exception, class... Text>
auto throws(const Text&... parts) {
  return testing::ThrowsMessage<Exception>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace abreast::detail::cpu
