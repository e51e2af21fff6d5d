#include "compile/assembler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>
#include <vector>

#include "compile/fields.hpp"
#include "compile/ptx_versions.hpp"
#include "loader/jit_link.hpp"
#include "ptx/tokens.hpp"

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
  // And some releases take a GPU that they do not know, and only fail here.
  if (!says("Unsupported .version") && !says("max regcount") && !says("option 'gpu-name'"))
    failure.outcome = Assembly::Outcome::rejected;
  return failure;
}

// The least that a kernel's bounds allow, among those that the log complains of.
int registers_allowed(const std::string& log) {
  constexpr std::string_view words = "max regcount of ";
  long least = INT_MAX;
  for (std::size_t at = log.find(words); at != std::string::npos; at = log.find(words, at + 1))
    least = std::min(least, std::strtol(log.c_str() + at + words.size(), nullptr, 10));
  return static_cast<int>(least);
}

}  // namespace

Assembly assemble(const std::string& ptx, const std::string& name, std::span<const std::string> options,
                  Target target, const DiskCache& cache) {
  if (target.assembler != nullptr) return target.assembler->assemble(ptx, options, target);
  const std::optional<NvidiaLibrary> library = find_jit_link(target.driver_version);
  if (!library) return {.log = "nvJitLink is missing. " + how_to_install(target.driver_version)};
  std::vector<std::string> arguments(options.begin(), options.end());
  arguments.push_back(architecture_option(ptx, target.architecture));

  std::string key = "nvJitLink 1";
  put_field(key, library->identity);
  put_field(key, ptx);
  for (const std::string& argument : arguments) put_field(key, argument);
  if (auto cubin = cache.find(key)) return {Assembly::Outcome::assembled, *std::move(cubin)};

  Assembly assembly = run(open_jit_link(*library), ptx, name, arguments);
  if (assembly.outcome == Assembly::Outcome::assembled) cache.store(key, assembly.cubin);
  if (assembly.log.find("Unsupported .version") != std::string::npos) {
    const ptx::Version version = ptx::version_of(ptx);
    assembly.log = fmt::format(
        "{} is too old for PTX {}.{}. Make the PTX with an older CUDA, or get a newer nvJitLink: run pip "
        "install --upgrade --upgrade-strategy eager \".[{}]\" in abreast's checkout.",
        library->path.string(), version.major, version.minor, extra_for(target.driver_version));
  }
  return assembly;
}

Assembly assemble_with_fewer_registers(const std::string& ptx, const std::string& name,
                                       std::vector<std::string> options, Target target,
                                       const DiskCache& cache) {
  for (int limit = INT_MAX;;) {
    Assembly assembly = assemble(ptx, name, options, target, cache);
    const int allowed = registers_allowed(assembly.log);
    if (allowed >= limit) return assembly;
    limit = allowed;
    std::erase_if(options, [](const std::string& option) { return option.starts_with("-maxrregcount"); });
    options.push_back(fmt::format("-maxrregcount={}", limit));
  }
}

}  // namespace abreast::detail
