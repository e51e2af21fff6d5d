#include "c_api/waits.hpp"

#include <chrono>

#include "c_api/operands.hpp"
#include "front/waits.hpp"

namespace abreast::detail::c {
namespace {

// A task is a value with no entry in any table, so it carries a proof that it was given out.
std::uint64_t seal(const Core* core, TaskId id) {
  return reinterpret_cast<std::uintptr_t>(core) ^ id * 0x9E3779B97F4A7C15;
}

Task read_task(abreast_task task) {
  const auto [id, proof] = task.opaque;
  if (id == 0 && proof == 0) return {};
  for (Core* core : started_cores()) {
    if (seal(core, id) == proof) return Handles::task(*core, id);
  }
  throw BadHandle("This is not a task that a call gave. Zero a task that may not be written.");
}

// While one lives, this call's waits throw Interrupted when the time is up.
class TimeLimit final : Language {
 public:
  explicit TimeLimit(std::uint64_t microseconds) {
    constexpr std::uint64_t years = std::uint64_t{1} << 50;
    if (microseconds >= years) return;
    // With no time, a wait would notice only one of the lanes that have finished.
    if (microseconds == 0) poll_devices();
    ask_at = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
    this_thread_scope().language = this;
  }
  ~TimeLimit() { this_thread_scope().language = nullptr; }
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;

 private:
  void will_block() noexcept override {}
  bool interrupted() noexcept override { return true; }
};

}  // namespace

void write_task(abreast_task* out, const Task& task) {
  if (out != nullptr) *out = {{Handles::id(task), seal(Handles::core(task), Handles::id(task))}};
}

}  // namespace abreast::detail::c

using namespace abreast::detail;
using namespace abreast::detail::c;

abreast_status abreast_wait(abreast_caller caller, abreast_task task, uint64_t microseconds) {
  return enter(caller, [&](const Caller&) {
    const TimeLimit limit(microseconds);
    read_task(task).wait();
  });
}

abreast_status abreast_wait_for(abreast_caller caller, const abreast_operand* elements,
                                uint64_t microseconds) {
  return enter(caller, [&](const Caller& self) {
    const View view = device_elements_of(self, nullptr, required(elements, "elements"), "wait", {});
    const TimeLimit limit(microseconds);
    elements->only_read != 0 && elements->where == ABREAST_IN_ARRAY ? wait_to_read(view) : wait_for(view);
  });
}

abreast_status abreast_wait_all(abreast_caller caller, uint64_t microseconds) {
  return enter(caller, [&](const Caller&) {
    const TimeLimit limit(microseconds);
    abreast::wait();
  });
}
