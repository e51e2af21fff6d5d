#include "compile/assembler.hpp"

#include <fmt/core.h>

#include <memory>
#include <vector>

#include "compile/fields.hpp"
#include "compile/ptx_tokens.hpp"
#include "loader/jit_link.hpp"

namespace abreast::detail {
namespace {

// PTX for a variant such as sm_90a assembles for that variant alone.
std::string architecture_option(std::string_view text, int architecture) {
  const std::string plain = fmt::format("sm_{}", architecture);
  for (const ptx::Token& token : ptx::tokenise(text, 8)) {
    if (token.text.starts_with(plain)) return fmt::format("-arch={}", token.text);
  }
  return "-arch=" + plain;
}

std::string error_log(const JitLink& linker, nvJitLinkHandle handle) {
  std::size_t size = 0;
  if (!handle || linker.log_size(handle, &size) != NVJITLINK_SUCCESS) return {};
  std::string log(size + 1, '\0');
  linker.log(handle, log.data());
  log.resize(log.find('\0'));
  return log;
}

Assembly run(const JitLink& linker, const std::string& ptx, const std::string& name,
             std::span<const std::string> options) {
  std::vector<const char*> arguments;
  for (const std::string& option : options) arguments.push_back(option.c_str());

  nvJitLinkHandle handle = nullptr;
  const auto started = linker.create(&handle, static_cast<std::uint32_t>(arguments.size()), arguments.data());
  const std::unique_ptr<nvJitLinkHandle, decltype(JitLink::destroy)> owner(handle ? &handle : nullptr,
                                                                           linker.destroy);
  if (started != NVJITLINK_SUCCESS) return {.log = error_log(linker, handle)};

  std::size_t size = 0;
  if (linker.add_data(handle, NVJITLINK_INPUT_PTX, ptx.c_str(), ptx.size() + 1, name.c_str()) ==
          NVJITLINK_SUCCESS &&
      linker.complete(handle) == NVJITLINK_SUCCESS && linker.cubin_size(handle, &size) == NVJITLINK_SUCCESS) {
    Assembly assembly{Assembly::Outcome::assembled, std::string(size, '\0')};
    if (linker.cubin(handle, assembly.cubin.data()) == NVJITLINK_SUCCESS) return assembly;
  }
  Assembly failure{.log = error_log(linker, handle)};
  const auto says = [&](std::string_view words) { return failure.log.find(words) != std::string::npos; };
  // It assembles each function apart, so a callee can take more registers than its kernel's bounds allow.
  if (!says("Unsupported .version") && !says("max regcount")) failure.outcome = Assembly::Outcome::rejected;
  return failure;
}

}  // namespace

Assembly assemble(const std::string& ptx, const std::string& name, std::span<const std::string> options,
                  Target target, const DiskCache& cache) {
  const std::optional<NvidiaLibrary> library = find_jit_link(target.driver_version);
  if (!library) {
    return {
        .log = fmt::format("nvJitLink is missing. Install it with: python3 -m pip install nvidia-nvjitlink{}",
                           target.driver_version / 1000 == 12 ? "-cu12" : "~=13.0")};
  }
  std::vector<std::string> arguments(options.begin(), options.end());
  arguments.push_back(architecture_option(ptx, target.architecture));

  std::string key = "nvJitLink 1";
  put_field(key, library->identity);
  put_field(key, ptx);
  for (const std::string& argument : arguments) put_field(key, argument);
  if (auto cubin = cache.find(key)) return {Assembly::Outcome::assembled, *std::move(cubin)};

  Assembly assembly = run(open_jit_link(*library), ptx, name, arguments);
  if (assembly.outcome == Assembly::Outcome::assembled) cache.store(key, assembly.cubin);
  return assembly;
}

}  // namespace abreast::detail
