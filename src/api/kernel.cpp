#include "abreast/kernel.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <iterator>

#include "api/handles.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/launch_call.hpp"

namespace abreast {

using namespace detail;

namespace {

template <class Load>
auto loading(Core& core, const Load& load) {
  core.check_alive();
  try {
    return load(core.modules());
  } catch (const DeviceFault& fault) {
    core.throw_fault(fault);
  }
}

Kernel handle_to(LoadedKernel& loaded, std::span<const std::size_t> reads) {
  return Handles::kernel(loaded, loaded.core->modules().read_only_flags(loaded, reads));
}

}  // namespace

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
  const auto loaded =
      loading(*core_, [&](Modules& modules) { return modules.load(source, {&options.name, 1}); });
  return handle_to(*loaded.front(), options.reads);
}

std::vector<Kernel> Runtime::kernels(SourceArgument argument, const std::vector<std::string>& names) const {
  const Source source = std::move(argument).take();
  std::vector<Kernel> handles;
  for (LoadedKernel* loaded :
       loading(*core_, [&](Modules& modules) { return modules.load(source, names); })) {
    handles.push_back(handle_to(*loaded, {}));
  }
  return handles;
}

Kernel Runtime::adopt(const NativeKernel& native, const KernelOptions& options) const {
  if (!options.name.empty() || !options.options.empty()) {
    throw ArgumentError(
        "A function that nvcc built is compiled already, and takes no name or options. Give only reads.");
  }
  return handle_to(*loading(*core_, [&](Modules& modules) { return &modules.adopt(native); }), options.reads);
}

const std::string& Kernel::name() const { return loaded_->name(); }

const std::string& Kernel::why_not_batched() const { return loaded_->device->unbatchable; }

View Kernel::symbol_bytes(std::string_view variable) const { return variable_of(*loaded_, variable); }

Task Kernel::launch(const LaunchOptions& options, std::span<const Operand> arguments) const {
  const LaunchCall call{.kernel = loaded_,
                        .read_only = reads_,
                        .grid = options.grid,
                        .block = options.block,
                        .shared_bytes = options.shared_bytes,
                        .cooperative = options.cooperative,
                        .arguments = arguments.size(),
                        .reads = options.reads.size()};
  boost::container::small_vector<Operand, 16> all;
  if (!options.reads.empty() || !options.writes.empty()) {
    all.assign(arguments.begin(), arguments.end());
    Handles::append(all, options.reads);
    Handles::append(all, options.writes);
    arguments = {all.data(), all.size()};
  }
  Core& core = *loaded_->core;
  return Handles::task(core, dispatch(core, this_thread_scope(), options.name, arguments, call));
}

}  // namespace abreast
