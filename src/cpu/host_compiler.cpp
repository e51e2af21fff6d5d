#include "cpu/host_compiler.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <optional>
#include <system_error>

#include "abreast/error.hpp"
#include "system/programs.hpp"

namespace abreast::detail::cpu {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> find_command() {
  for (const char* variable : {"ABREAST_CXX", "CXX"}) {
    const std::string value = environment_variable(variable);
    std::vector<std::string> command = split_text(value, ' ');  // as in "ccache g++"
    if (command.empty()) continue;
    if (const auto whole = find_program(value)) return {*whole};
    const auto program = find_program(command[0]);
    if (!program) {
      throw DeviceError(
          fmt::format("The CPU device needs a C++ compiler, but {} is \"{}\", which is not a program. "
                      "Correct it, or unset it.",
                      variable, value));
    }
    command[0] = *program;
    return command;
  }
  for (const char* name : {"c++", "g++", "clang++"}) {
    if (const auto program = find_program(name)) return {*program};
  }
  throw DeviceError(
      "The CPU device needs a C++ compiler, and found no c++, g++ or clang++ on PATH. Install one (apt "
      "install g++), "
      "or name it in ABREAST_CXX.");
}

}  // namespace

HostCompiler::HostCompiler() : command_(find_command()) {}

std::string HostCompiler::identity() const {
  utsname system{};
  uname(&system);
  std::string text = system.machine;
  for (const std::string& word : command_) {
    struct stat file{};
    if (const auto program = find_program(word)) stat(program->c_str(), &file);
    text += fmt::format("\n{} {} {}", word, file.st_size, file.st_mtime);
  }
  return text;
}

HostCompiler::Outcome HostCompiler::run(const std::vector<std::string>& arguments,
                                        const TemporaryFolder& folder, const fs::path& inside) const {
  std::vector<std::string> command = command_;
  command.insert(command.end(), arguments.begin(), arguments.end());
  const fs::path& root = folder.path();
  std::optional<int> status;
  try {
    status = run_to_files(command, root / inside, root / "output", root / "log");
  } catch (const std::system_error& error) {
    throw DeviceError(
        fmt::format("The CPU device cannot start {}: {}. Name a working C++ compiler in ABREAST_CXX.",
                    command[0], error.code().message()));
  }
  if (status && WIFSIGNALED(*status)) {
    throw DeviceError(fmt::format("{} was ended by signal {} while it built a kernel for the CPU device.",
                                  command_[0], WTERMSIG(*status)));
  }
  Outcome outcome{.output = folder.read("output"), .log = folder.read("log")};
  outcome.succeeded = status ? *status == 0 : outcome.log.find("error") == std::string::npos;
  return outcome;
}

}  // namespace abreast::detail::cpu
