#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "abreast/dim3.hpp"
#include "abreast/region.hpp"
#include "abreast/source.hpp"

namespace abreast {

namespace detail {
struct LoadedKernel;

struct LaunchShape {
  Dim3 grid{};
  Dim3 block{};
};
}  // namespace detail

struct LaunchOptions {
  Dim3 grid{};
  Dim3 block{};
  std::size_t shared_bytes = 0;
  Regions reads{};   ///< Memory that the kernel reaches other than through its arguments.
  Regions writes{};  ///< Read and written.
  std::string name{};
  bool cooperative = false;  ///< Set by itself where the PTX shows a grid-wide barrier.
};

/// A `__global__` function, loaded on one runtime for good. Cheap to copy, and any thread may launch it.
class Kernel {
 public:
  class Launcher;

  /// `kernel[{grid, block}](arguments...)` submits a launch.
  template <class = void>
  Launcher operator[](LaunchOptions options) const;

  /// Chosen where there is only a grid and a block, since empty options would add a tenth to a launch's cost.
  Launcher operator[](detail::LaunchShape shape) const;

  const std::string& name() const;

  /// Empty where its launches can be batched; else the reason that they cannot.
  const std::string& why_not_batched() const;

  /// A `__constant__` or `__device__` variable of its module. Throws ArgumentError if there is none.
  template <class T>
  Array<T> symbol(std::string_view variable) const {
    return Array<std::byte>(symbol_bytes(variable)).as<T>();
  }

 private:
  friend struct detail::Handles;

  Kernel(detail::LoadedKernel* loaded, const std::vector<bool>* reads) : loaded_(loaded), reads_(reads) {}
  detail::View symbol_bytes(std::string_view variable) const;
  Task launch(const LaunchOptions& options, std::span<const detail::Operand> arguments) const;
  Task launch(const detail::LaunchShape& shape, std::span<const detail::Operand> arguments) const;

  detail::LoadedKernel* loaded_;
  const std::vector<bool>* reads_;  // by parameter
};

class Kernel::Launcher {
 public:
  Launcher(Kernel kernel, LaunchOptions&& options) : kernel_(kernel), options_(std::move(options)) {}
  Launcher(detail::LaunchShape shape, Kernel kernel) : kernel_(kernel), shape_(shape) {}

  /// Numbers convert to the parameters' types. Throws ArgumentError where the arguments or the shape do not
  /// fit.
  template <class... Arguments>
  Task operator()(const Arguments&... arguments) const {
    const std::array<detail::Operand, sizeof...(Arguments)> operands{detail::operand_of(arguments)...};
    return options_ ? kernel_.launch(*options_, operands) : kernel_.launch(shape_, operands);
  }

 private:
  Kernel kernel_;
  detail::LaunchShape shape_;
  std::optional<LaunchOptions> options_;
};

inline Kernel::Launcher Kernel::operator[](detail::LaunchShape shape) const { return {shape, *this}; }

template <class>
Kernel::Launcher Kernel::operator[](LaunchOptions options) const {
  return {*this, std::move(options)};
}

struct KernelOptions {
  std::string name{};                  ///< Needed where the source has several kernels, or a template.
  std::vector<std::string> options{};  ///< Added to the source's.
  std::vector<std::size_t> reads{};    ///< Parameters that are only read though not `const`, counted from 0.
};

/// Reads a .cu or .ptx file. Its folder is searched for includes. Throws ArgumentError if it cannot be read.
Source read_source(const std::filesystem::path& file);

namespace detail {

/// Text, a Source, or a std::filesystem::path.
class SourceArgument {
 public:
  SourceArgument(Source source) : source_(std::move(source)) {}
  template <class Text>
    requires std::is_convertible_v<const Text&, std::string_view>
  SourceArgument(const Text& text) : source_{.text = std::string(std::string_view(text))} {}
  template <std::same_as<std::filesystem::path> Path>
  SourceArgument(const Path& file) : source_(read_source(file)) {}

  Source take() && { return std::move(source_); }

 private:
  Source source_;
};

}  // namespace detail
}  // namespace abreast
