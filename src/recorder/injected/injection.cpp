// What the CUDA driver loads into a program that `abreast profile` runs, and into its children.

#include "recorder/injected/injection.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "recorder/environment.hpp"
#include "recorder/injected/hooks.hpp"
#include "recorder/injected/last_words.hpp"
#include "recorder/session.hpp"
#include "system/ranks.hpp"

namespace abreast::detail::recorder {
namespace {

// It is never destroyed, since other threads may be launching at exit.
struct Recorded {
  Recorded(const std::filesystem::path& path, const spool::Process& identity) : spool(path, identity) {}

  SpoolWriter spool;
  CallSites sites{spool};
  std::atomic<Session*> session = nullptr;
  pid_t process = getpid();
};

pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
std::atomic<Recorded*> recorded = nullptr;
std::atomic<bool> has_started = false;

// The child of a vfork shares this memory.
void end_spool() {
  const Recorded* state = recorded;
  if (state != nullptr && state->process == getpid() && state->session != nullptr)
    state->session.load()->end_spool();
}

void forget_parent() {
  starting = PTHREAD_MUTEX_INITIALIZER;
  recorded = nullptr;
  has_started = false;
}

// A process of another machine, or an earlier one, may have had the same number.
Recorded* start_spool() {
  constexpr std::int64_t past_any_process = 10'000'000;
  const char* folder = std::getenv(folder_variable);
  if (folder == nullptr) return nullptr;
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, forget_parent);
  for (std::int64_t id = getpid();; id += past_any_process) {
    const std::string path = fmt::format("{}/{}", folder, id);
    if (const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666); file >= 0) {
      close(file);
      const spool::Time wall =
          std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
      return new Recorded(path, {id, wall - now(), launched_rank().value_or(-1)});
    }
    if (errno == EEXIST) continue;
    fmt::print(stderr, "abreast: Process {} is not recorded, since {} cannot be written: {}.\n", getpid(),
               path, std::strerror(errno));
    return nullptr;
  }
}

// CUPTI would refuse it too, but torch.profiler then goes on, and gives a trace with no GPU work.
CUptiResult refuse_other_profiler() {
  if (SpoolWriter* spool = injected_spool())
    spool->note(
        "started a profiler of its own, such as torch.profiler, which got none of the GPU's work: CUPTI "
        "serves one "
        "profiler at a time. Turn that one off, or run without abreast and explain its trace.");
  return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

void start_session(Recorded& state) {
  try {
    const char* given = std::getenv(cupti_variable);
    const std::string_view cupti = given != nullptr ? given : "";
    const NvidiaLibrary library{cupti.substr(cupti.find(' ') + 1),
                                static_cast<int>(std::strtol(std::string(cupti).c_str(), nullptr, 10)), ""};
    state.session =
        new Session(open_cupti(library), state.spool, state.sites, Session::Starts::with_the_process);
    before_the_end(end_spool);
    for (const char* name : {"cuptiSubscribe", "cuptiSubscribe_v2"})
      replace_function(name, reinterpret_cast<void*>(refuse_other_profiler));
  } catch (const std::exception& error) {
    state.spool.note(fmt::format("was not recorded. {}", error.what()));
    state.spool.flush();
  }
}

}  // namespace

SpoolWriter* injected_spool() noexcept {
  if (!has_started) {
    const int saved = errno;
    pthread_mutex_lock(&starting);
    if (!has_started) recorded = start_spool();
    has_started = true;
    pthread_mutex_unlock(&starting);
    errno = saved;
  }
  Recorded* state = recorded;
  return state != nullptr ? &state->spool : nullptr;
}

}  // namespace abreast::detail::recorder

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int InitializeInjection() {
  using namespace abreast::detail::recorder;
  if (injected_spool() != nullptr && recorded.load()->session == nullptr) start_session(*recorded);
  return 1;
}
