#include "profile/program.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "system/programs.hpp"
#include "trace/names.hpp"

namespace abreast::detail::profile {
namespace {

constexpr std::array passed_on{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

std::atomic<pid_t> running = 0;
std::atomic<int> early_signal = 0;

// A terminal's keys reach the program by themselves, and what the program sends is not for it.
void pass_on(int number, siginfo_t* cause, void*) {
  const int saved = errno;
  const pid_t program = running;
  const bool is_a_key = cause->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
  if (program == 0) {
    early_signal = number;
  } else if (!is_a_key && cause->si_pid != program) {
    kill(program, number);
  }
  errno = saved;
}

// While it lives, signals are passed on. The program starts by ignoring those that this process did, as under
// nohup.
class Relay {
 public:
  Relay() {
    struct sigaction action{};
    action.sa_sigaction = pass_on;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    for (std::size_t each = 0; each < passed_on.size(); ++each)
      sigaction(passed_on[each], &action, &before_[each]);
    // Where it is ignored, a child leaves no status.
    const struct sigaction by_default{};
    sigaction(SIGCHLD, &by_default, &before_.back());
  }
  ~Relay() {
    restore();
    running = early_signal = 0;
  }
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  void restore() const {
    for (std::size_t each = 0; each < passed_on.size(); ++each)
      sigaction(passed_on[each], &before_[each], nullptr);
    sigaction(SIGCHLD, &before_.back(), nullptr);
  }

 private:
  std::array<struct sigaction, passed_on.size() + 1> before_{};
};

[[noreturn]] void throw_not_started(const std::string& name, int error) {
  constexpr int not_found = 127;
  constexpr int not_runnable = 126;
  std::error_code unreadable;
  const char* fix = name.ends_with(".py") ? "Put python before it."
                    : error == ENOENT && std::filesystem::exists(name, unreadable)
                        ? "For a program in this folder, put ./ before it."
                        : "Give a program and its arguments, as to a shell.";
  throw NotStarted(fmt::format("{} cannot be run: {}. {}", trace::printable(name),
                               std::generic_category().message(error), fix),
                   error == ENOENT ? not_found : not_runnable);
}

}  // namespace

int run_program(std::vector<std::string> command, const std::map<std::string, std::string>& variables) {
  std::vector<std::string> entries = environment_with(variables);
  const std::vector<char*> environment = null_terminated(entries);
  const std::vector<char*> arguments = null_terminated(command);
  // It closes unwritten if the program starts.
  std::array<int, 2> errors{};
  if (pipe2(errors.data(), O_CLOEXEC) != 0) throw_not_started(command.front(), errno);

  const Relay relay;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t child = fork();
  int error = child < 0 ? errno : 0;
  if (child == 0) relay.restore();
  running = std::max(child, 0);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execvpe(arguments.front(), arguments.data(), environment.data());
    error = errno;
    _exit(write(errors[1], &error, sizeof error) < 0 ? 126 : 127);
  }

  close(errors[1]);
  const bool has_failed = child < 0 || TEMP_FAILURE_RETRY(::read(errors[0], &error, sizeof error)) > 0;
  close(errors[0]);
  int status = 0;
  if (child > 0 && early_signal != 0) kill(child, early_signal);
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (has_failed) throw_not_started(command.front(), error);
  return status;
}

int end_like(int wait_status) {
  constexpr int shells_offset = 128;
  if (!WIFSIGNALED(wait_status)) return WEXITSTATUS(wait_status);
  // Our core file would replace the program's.
  const rlimit nothing{};
  setrlimit(RLIMIT_CORE, &nothing);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(WTERMSIG(wait_status), SIG_DFL);
  std::raise(WTERMSIG(wait_status));
  return shells_offset + WTERMSIG(wait_status);
}

}  // namespace abreast::detail::profile
