#include "gate/assembler_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "compile/fields.hpp"

namespace abreast::detail::gate {
namespace {

namespace fs = std::filesystem;

using JobName = std::array<char, 32>;  // a pipe passes so few bytes whole
constexpr const char* pipe_name = "jobs";

fs::path answer_to(const fs::path& job) { return job.string() + ".answer"; }

std::string take_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  unlink(path.c_str());
  return std::move(text).str();
}

bool put_file(const fs::path& path, const std::string& bytes) {
  const std::string draft = path.string() + ".draft";
  return (std::ofstream(draft, std::ios::binary) << bytes << std::flush) &&
         std::rename(draft.c_str(), path.c_str()) == 0;
}

Assembly do_job(std::string_view fields) try {
  const int architecture = std::stoi(take_field(fields));
  const int driver_version = std::stoi(take_field(fields));
  const std::string ptx = take_field(fields);
  std::vector<std::string> options;
  while (!fields.empty()) options.push_back(take_field(fields));
  return detail::assemble(ptx, "rewritten.ptx", options, {architecture, driver_version},
                          DiskCache::from_environment());
} catch (const std::exception& error) {
  return {.log = error.what()};
}

// Whoever reads the program's output must not have to wait for this process too.
[[noreturn]] void serve(const fs::path& folder, int pipe) {
  dup2(pipe, STDIN_FILENO);
  dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
  dup2(STDOUT_FILENO, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  fcntl(STDIN_FILENO, F_SETFL, 0);
  for (JobName name{};
       TEMP_FAILURE_RETRY(read(STDIN_FILENO, name.data(), name.size())) == std::ssize(name);) {
    name.back() = 0;
    const fs::path job = folder / name.data();
    const Assembly assembly = do_job(take_file(job));
    std::string fields;
    put_field(fields, assembly.cubin);
    put_field(fields, assembly.log);
    put_file(answer_to(job), fields);
  }
  _exit(0);
}

// It fails where nobody reads.
bool announce(const fs::path& folder, std::span<const char> bytes) {
  const int pipe = open((folder / pipe_name).c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
  if (pipe < 0) return false;
  const bool is_written = write(pipe, bytes.data(), bytes.size()) == std::ssize(bytes);
  close(pipe);
  return is_written;
}

}  // namespace

AssemblerProcess::AssemblerProcess(const fs::path& folder) {
  const fs::path path = folder / pipe_name;
  if (mkfifo(path.c_str(), S_IRUSR | S_IWUSR) != 0) return;
  const int jobs = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  pipe_ = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
  if (pipe_ >= 0 && fork() == 0) serve(folder, jobs);
  close(jobs);
}

AssemblerProcess::~AssemblerProcess() { close(pipe_); }

Assembly RemoteAssembler::assemble(const std::string& ptx, std::span<const std::string> options,
                                   Target target) const {
  static std::atomic<unsigned> jobs = 0;
  JobName name{};
  fmt::format_to_n(name.data(), name.size() - 1, "job-{}-{}", getpid(), jobs++);
  std::string fields;
  put_field(fields, std::to_string(target.architecture));
  put_field(fields, std::to_string(target.driver_version));
  put_field(fields, ptx);
  for (const std::string& option : options) put_field(fields, option);

  const fs::path answer = answer_to(folder_ / name.data());
  bool is_served = !folder_.empty() && put_file(folder_ / name.data(), fields) && announce(folder_, name);
  for (; is_served && !must_give_up; is_served = announce(folder_, {})) {
    if (access(answer.c_str(), F_OK) == 0) {
      const std::string bytes = take_file(answer);
      std::string_view rest = bytes;
      Assembly assembly{.cubin = take_field(rest), .log = take_field(rest)};
      if (!assembly.cubin.empty()) assembly.outcome = Assembly::Outcome::assembled;
      return assembly;
    }
    std::this_thread::sleep_for(costs::longest_nap);
  }
  return {.log = "abreast's assembling process did not answer."};
}

}  // namespace abreast::detail::gate
