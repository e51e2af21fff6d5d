#include "abreast/kernel.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iterator>

#include "front/calls.hpp"

namespace abreast {

using namespace detail;

Source read_source(const std::filesystem::path& file) {
  constexpr std::uintmax_t max_bytes = std::uintmax_t{256} << 20;
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(file, error);
  if (!error && size > max_bytes) {
    throw ArgumentError(fmt::format(
        "{} has {} bytes, and kernel source may have 256 MiB. Is it the right file?", file.string(), size));
  }
  std::ifstream stream;
  if (!error) stream.open(file, std::ios::binary);
  if (!stream.is_open()) {
    throw ArgumentError(fmt::format("Cannot read kernel source from {}: {}.", file.string(),
                                    error ? error.message() : std::strerror(errno)));
  }
  return {.text = {std::istreambuf_iterator<char>(stream), {}},
          .file_name = file.string(),
          .options = {"-I" + std::filesystem::absolute(file).parent_path().string()}};
}

Kernel Runtime::kernel(SourceArgument argument, const KernelOptions& options) const {
  Source source = std::move(argument).take();
  source.options.insert(source.options.end(), options.options.begin(), options.options.end());
  core_->check_alive();
  const auto loaded = core_->naming_faults([&] { return core_->modules().load(source, {&options.name, 1}); });
  return core_->modules().handle_to(*loaded.front(), options.reads);
}

std::vector<Kernel> Runtime::kernels(SourceArgument argument, const std::vector<std::string>& names) const {
  const Source source = std::move(argument).take();
  core_->check_alive();
  std::vector<Kernel> handles;
  for (LoadedKernel* loaded : core_->naming_faults([&] { return core_->modules().load(source, names); }))
    handles.push_back(core_->modules().handle_to(*loaded, {}));
  return handles;
}

Kernel Runtime::adopt(const NativeKernel& native, const KernelOptions& options) const {
  if (!options.name.empty() || !options.options.empty()) {
    throw ArgumentError(
        "A function that nvcc built is compiled already, and takes no name or options. Give only reads.");
  }
  core_->check_alive();
  return core_->naming_faults(
      [&] { return core_->modules().handle_to(core_->modules().adopt(native), options.reads); });
}

const std::string& Kernel::name() const { return loaded_->device->name(); }

const std::string& Kernel::why_not_batched() const { return loaded_->device->unbatchable; }

View Kernel::symbol_bytes(std::string_view variable) const { return variable_of(*loaded_, variable); }

Task Kernel::launch(const LaunchShape& shape, std::span<const Operand> arguments) const {
  return submit(*loaded_->core, LaunchCall{*this, shape.grid, shape.block, 0, false, arguments.size()}, {},
                arguments);
}

Task Kernel::launch(const LaunchOptions& options, std::span<const Operand> arguments) const {
  const TaskCall call(LaunchCall{*this, options.grid, options.block, options.shared_bytes,
                                 options.cooperative, arguments.size(), options.reads.size()});
  if (options.reads.empty() && options.writes.empty())
    return submit(*loaded_->core, call, options.name, arguments);
  boost::container::small_vector<Operand, 16> all(arguments.begin(), arguments.end());
  Handles::append_declared(all, options);
  return submit(*loaded_->core, call, options.name, {all.data(), all.size()});
}

}  // namespace abreast
