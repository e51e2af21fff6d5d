#include "recorder/injected/last_words.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "recorder/injected/hooks.hpp"

namespace abreast::detail::recorder {
namespace {

constexpr std::array ending_signals{SIGSEGV, SIGBUS,  SIGILL, SIGFPE,  SIGABRT,
                                    SIGINT,  SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

void (*last_words)() = nullptr;

// A handler that the program set later may pass its signals on to this one, and expect to go on.
void on_signal(int number, siginfo_t* cause, void*) {
  struct sigaction current{};
  sigaction(number, nullptr, &current);
  if (current.sa_sigaction != on_signal) return;
  last_words();
  std::signal(number, SIG_DFL);
  // A fault happens again by itself, so that a core file shows its place.
  const bool is_fault =
      cause->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE);
  if (!is_fault) std::raise(number);
}

// A program that handles a signal may end by sending it to itself unhandled, as Python does after Ctrl-C.
int on_kill(pid_t process, int number) {
  struct sigaction current{};
  if (process == getpid() && std::ranges::count(ending_signals, number) != 0 &&
      sigaction(number, nullptr, &current) == 0 && current.sa_handler == SIG_DFL)
    last_words();
  return kill(process, number);
}

// It runs no atexit handler, and is how Python's forked workers end.
[[noreturn]] void on_exit_at_once(int status) {
  last_words();
  _exit(status);
}

}  // namespace

void before_the_end(void (*say)()) {
  last_words = say;
  std::atexit(say);
  replace_function("_exit", reinterpret_cast<void*>(on_exit_at_once));
  replace_function("kill", reinterpret_cast<void*>(on_kill));
  for (const int number : ending_signals) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace abreast::detail::recorder
