#include "cpu/host_compiler.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <system_error>

#include "abreast/error.hpp"

namespace abreast::detail::cpu {
namespace {

namespace fs = std::filesystem;

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

std::optional<std::string> find_program(const std::string& name) {
  const bool has_folder = name.find('/') != std::string::npos;
  for (const std::string& folder : split(has_folder ? "." : environment_variable("PATH"), ':')) {
    std::error_code error;
    const fs::path path = fs::absolute(fs::path(folder) / name, error);
    if (fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0) return path.string();
  }
  return std::nullopt;
}

std::vector<std::string> find_command() {
  for (const char* variable : {"ABREAST_CXX", "CXX"}) {
    const std::string value = environment_variable(variable);
    std::vector<std::string> command = split(value, ' ');  // as in "ccache g++"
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

// The log is read for English phrases and plain quotes.
std::vector<std::string> plain_environment() {
  std::vector<std::string> entries{"LC_ALL=C"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LC_ALL=")) entries.emplace_back(*entry);
  }
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& each : strings) pointers.push_back(each.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(std::vector<std::string> command, const fs::path& folder, const fs::path& output,
            const fs::path& log) {
  std::vector<std::string> environment = plain_environment();
  const std::vector<char*> arguments = null_terminated(command);
  const std::vector<char*> variables = null_terminated(environment);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t process = 0;
  const int error =
      posix_spawn(&process, arguments[0], &actions, nullptr, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw DeviceError(
        fmt::format("The CPU device cannot start {}: {}. Name a working C++ compiler in ABREAST_CXX.",
                    command[0], std::generic_category().message(error)));
  }
  return process;
}

// Empty where the program ignores SIGCHLD, or reaps every child itself.
std::optional<int> wait_for(pid_t process) {
  int status = 0;
  while (waitpid(process, &status, 0) < 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return status;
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
  const std::optional<int> status = wait_for(spawn(command, root / inside, root / "output", root / "log"));
  if (status && WIFSIGNALED(*status)) {
    throw DeviceError(fmt::format("{} was ended by signal {} while it built a kernel for the CPU device.",
                                  command_[0], WTERMSIG(*status)));
  }
  Outcome outcome{.output = folder.read("output"), .log = folder.read("log")};
  outcome.succeeded = status ? *status == 0 : outcome.log.find("error") == std::string::npos;
  return outcome;
}

}  // namespace abreast::detail::cpu
