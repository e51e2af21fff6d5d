#include "gate/preloaded/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "gate/assembler_process.hpp"
#include "gate/preloaded/unseen_calls.hpp"
#include "system/programs.hpp"

// Null outside Python.
extern "C" [[gnu::weak, gnu::visibility("default")]] int
Py_IsInitialized();  // NOLINT(readability-identifier-naming)

namespace abreast::detail::gate {
namespace {

std::atomic<Gate*> current = nullptr;
std::mutex starting;

const Driver* open_driver() {
  static Driver driver;
  const auto look_up = reinterpret_cast<decltype(&cuGetProcAddress)>(real_function("cuGetProcAddress_v2"));
  if (look_up == nullptr) return nullptr;
#define ABREAST_FIND(name)                                                                                  \
  look_up(#name, reinterpret_cast<void**>(&driver.name), oldest_version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, \
          nullptr);
  ABREAST_DRIVER_FUNCTIONS(ABREAST_FIND)
#undef ABREAST_FIND
  look_up("cuCtxRecordEvent", reinterpret_cast<void**>(&driver.cuCtxRecordEvent), later_version, 0, nullptr);
  return driver.cuFuncGetParamInfo != nullptr ? &driver : nullptr;
}

Tally& open_tally(const std::filesystem::path& folder) {
  void* memory = MAP_FAILED;
  if (!folder.empty()) {
    std::string path = (folder / tally_prefix).string() + "XXXXXX";
    const int file = mkostemp(path.data(), O_CLOEXEC);
    if (file >= 0 && posix_fallocate(file, 0, sizeof(Tally)) == 0)
      memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0) close(file);
  }
  return memory != MAP_FAILED ? *new (memory) Tally : *new Tally;
}

bool has_one_core() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) < 2;
}

// Since it was last asked. A thread that sleeps in the driver has not been denied a core.
double share_of_a_core(Clock::duration passed) {
  thread_local rusage before{};
  rusage now{};
  getrusage(RUSAGE_THREAD, &now);
  const auto seconds = [](const rusage& usage) {
    return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           1e-6 * static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
  };
  const rusage last = std::exchange(before, now);
  if (now.ru_nivcsw - last.ru_nivcsw <= now.ru_nvcsw - last.ru_nvcsw) return 1;
  return (seconds(now) - seconds(last)) / std::chrono::duration<double>(passed).count();
}

// A library's own exit handler may shut the driver down, and it registers that before it launches. So ours is
// registered at each new kernel that follows a new library, to run first.
bool sees_all_calls() {
  const Libraries libraries = look_at_libraries();
  if (libraries != Libraries::as_before) {
    std::atexit([] {
      if (Gate* gate = current) gate->close();
    });
  }
  return libraries != Libraries::some_unseen;
}

Gate* start(const Driver& driver) {
  const std::filesystem::path folder = environment_variable(folder_variable);
  Tally& tally = open_tally(folder);
  tally.is_python = &Py_IsInitialized != nullptr;
  auto* gate = new Gate(driver, tally, {*new RemoteAssembler(folder), sees_all_calls, share_of_a_core});
  const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
  if (blocking != nullptr && std::string_view(blocking) != "0") gate->step_aside(Reason::blocking_launches);
  if (has_one_core()) gate->step_aside(Reason::one_core);
  return gate;
}

}  // namespace

LookUp real_dlsym() {
  static const auto real = reinterpret_cast<LookUp>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return real;
}

// A Python extension loads the driver where RTLD_NEXT does not look.
void* real_function(const char* name) {
  if (void* next = real_dlsym()(RTLD_NEXT, name)) return next;
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NODELETE);
  return driver != nullptr ? real_dlsym()(driver, name) : nullptr;
}

bool is_in_the_driver(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 && found.dli_fname != nullptr &&
         std::string_view(found.dli_fname).find("libcuda.so") != std::string_view::npos;
}

Gate* this_gate() {
  if (Gate* gate = current.load(std::memory_order_acquire)) return gate;
  static const Driver* const driver = [] {
    // A child has none of its parent's threads, and must not make its parent's calls.
    pthread_atfork([] { starting.lock(); }, [] { starting.unlock(); },
                   [] {
                     current = nullptr;
                     starting.unlock();
                   });
    return open_driver();
  }();
  const std::lock_guard lock(starting);
  if (current == nullptr && driver != nullptr) current = start(*driver);
  return current;
}

}  // namespace abreast::detail::gate
