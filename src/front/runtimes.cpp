// Starts one runtime for each device, as the environment asks.

#include <fmt/core.h>
#include <pthread.h>

#include <atomic>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "cpu/cpu_device.hpp"
#include "cuda/context.hpp"
#include "cuda/cuda_device.hpp"
#include "engine/engine.hpp"
#include "front/core.hpp"
#include "system/ranks.hpp"

namespace abreast::detail {
namespace {

constexpr int cpu_ordinal = -1;

struct Registry {
  std::mutex mutex;
  std::map<int, Core*> cores;
  std::atomic<Core*> default_core = nullptr;
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool switch_is_on(const char* name) {
  const std::string_view value = variable(name);
  if (value.empty() || value == "0") return false;
  if (value == "1") return true;
  throw ArgumentError(fmt::format("{} is \"{}\". Set it to 1 or 0, or unset it.", name, value));
}

template <class Rule>
Rule rule_in(const char* name) {
  const std::string_view value = variable(name);
  if (value.empty()) return Rule::automatic;
  if (value == "always") return Rule::always;
  if (value == "never") return Rule::never;
  throw ArgumentError(fmt::format("{} is \"{}\". Set it to always or never, or unset it.", name, value));
}

using Preferred = std::optional<cuda::PrivateContext>;

// The language may need its own lock to answer, so the registry's must not be held.
Preferred preferred_context() {
  Language* const language = this_thread_scope().language;
  void* const context = language != nullptr ? language->program_context() : nullptr;
  return context != nullptr ? cuda::as_private_context(load_driver(), static_cast<CUcontext>(context))
                            : std::nullopt;
}

int own_gpu(const Preferred& preferred) {
  if (preferred) return preferred->ordinal;
  return local_rank() != 0 ? cuda::gpu_for_rank(load_driver(), local_rank()) : 0;
}

int ordinal_of(std::string_view device, std::string_view origin, const Preferred& preferred) {
  if (device == "cpu") return cpu_ordinal;
  if (device == "cuda") return own_gpu(preferred);
  if (constexpr std::string_view prefix = "cuda:"; device.starts_with(prefix)) {
    const std::string_view digits = device.substr(prefix.size());
    int ordinal = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), ordinal);
    if (error == std::errc() && end == digits.data() + digits.size() && ordinal >= 0) return ordinal;
  }
  throw ArgumentError(fmt::format("{} is \"{}\". Use cuda, cuda:N or cpu.", origin, device));
}

void shut_down_all() {
  for (Core* core : started_cores()) shut_down(*core);
}

void before_fork() { registry().mutex.lock(); }
void after_fork() { registry().mutex.unlock(); }
void after_fork_in_child() {
  for (const auto& [ordinal, core] : registry().cores) core->engine().forked = true;
  after_fork();
}

Core& start(Registry& all, int ordinal, const Preferred& preferred) {
  if (const auto found = all.cores.find(ordinal); found != all.cores.end()) return *found->second;
  if (!all.cores.empty() && all.cores.begin()->second->forked()) throw_forked();
  [[maybe_unused]] static const int once = pthread_atfork(before_fork, after_fork, after_fork_in_child);
  const Settings settings{switch_is_on("ABREAST_SERIAL"), rule_in<Batching>("ABREAST_BATCH"),
                          switch_is_on("ABREAST_PRINT_SCHEDULE"), rule_in<Fusing>("ABREAST_FUSE")};
  CUcontext context = preferred && preferred->ordinal == ordinal ? preferred->handle : nullptr;
  auto* core = new Core(
      ordinal == cpu_ordinal ? cpu::open_device() : cuda::open_device(load_driver(), ordinal, context),
      settings);
  all.cores[ordinal] = core;
  // Registered after the driver has started, so that it runs before the driver's own handlers.
  std::atexit(shut_down_all);
  return *core;
}

// A GPU that is there but does not work is an error: the CPU device would hide it behind a slow run.
Core& start_default(Registry& all, const Preferred& preferred) {
  if (const std::string_view chosen = variable("ABREAST_DEVICE"); !chosen.empty())
    return start(all, ordinal_of(chosen, "ABREAST_DEVICE", preferred), preferred);
  try {
    return start(all, own_gpu(preferred), preferred);
  } catch (const NoGpu& absent) {
    if (local_rank() == 0) {
      std::fprintf(
          stderr,
          "abreast: %s Running on the CPU device, which is slow. ABREAST_DEVICE=cpu hides this note.\n",
          absent.reason().c_str());
    }
    return start(all, cpu_ordinal, preferred);
  }
}

}  // namespace

int local_gpu() { return driver_version() != 0 ? own_gpu(std::nullopt) : 0; }

Core& default_core() {
  Registry& all = registry();
  if (Core* core = all.default_core.load(std::memory_order_acquire)) return *core;
  const Preferred preferred = preferred_context();
  const std::lock_guard lock(all.mutex);
  if (all.default_core == nullptr) all.default_core = &start_default(all, preferred);
  return *all.default_core;
}

Core& core_for(std::string_view device) {
  for (Core* core : started_cores()) {
    if (core->info().id == device) return *core;
  }
  const Preferred preferred = preferred_context();
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  return start(all, ordinal_of(device, "The device", preferred), preferred);
}

std::vector<Core*> started_cores() {
  Registry& all = registry();
  const std::lock_guard lock(all.mutex);
  std::vector<Core*> cores;
  cores.reserve(all.cores.size());
  for (const auto& [ordinal, core] : all.cores) cores.push_back(core);
  return cores;
}

}  // namespace abreast::detail
