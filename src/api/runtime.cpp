#include "abreast/runtime.hpp"

#include <fmt/core.h>

#include "api/handles.hpp"
#include "api/runtimes.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/storage.hpp"

namespace abreast {

using namespace detail;

namespace {

// Gives a thread's queues threads of their own when it ends, so that nobody waits for them in vain.
struct CallerQueues {
  std::vector<std::weak_ptr<HostQueue>> queues;

  ~CallerQueues() {
    for (const auto& weak : queues) {
      if (const auto queue = weak.lock()) queue->outlive_caller();
    }
  }
};

}  // namespace

Runtime::Runtime() : core_(&default_core()) {}

Runtime::Runtime(std::string_view device) : core_(&core_for(device)) {}

const DeviceInfo& Runtime::device_info() const { return core_->info(); }

Counters Runtime::counters() const { return core_->counters(); }

View Runtime::allocate(std::size_t size, Element element, bool pinned) const {
  return allocate_array(*core_, this_thread_scope(), size, element, pinned ? Memory::pinned : Memory::device);
}

View Runtime::adopt(View foreign, Stream stream, std::shared_ptr<const void> owner) const {
  const auto allocation = core_->device().allocation_at(foreign.data);
  if (foreign.size != 0 && (!allocation || foreign.size > PTRDIFF_MAX / foreign.element.size)) {
    throw ArgumentError(fmt::format(
        "asarray: {} cannot reach this memory. Upload host data with abreast::array.", core_->info().id));
  }
  const Range range = range_at(foreign.data, foreign.bytes());
  foreign.storage = std::make_shared<Storage>(*core_, range, allocation ? allocation->memory : Memory::device,
                                              std::move(owner), false);

  Request follow{
      .name = "asarray", .accesses = {access_to(foreign, true)}, .streams = {stream}, .owes_streams = false};
  const Scope& scope = this_thread_scope();
  submit_request(*core_, {.thread = scope.thread, .running = scope.running}, follow);
  return foreign;
}

Queue Runtime::queue(RunOn where) const {
  if (where == RunOn::own_thread) return Handles::queue(core_->make_queue(0));
  const Scope& scope = this_thread_scope();
  scope.check_may_wait("A queue that runs on its caller");
  auto state = core_->make_queue(scope.thread);
  thread_local CallerQueues mine;
  std::erase_if(mine.queues, [](const auto& weak) { return weak.expired(); });
  mine.queues.push_back(state);
  return Handles::queue(std::move(state));
}

void Runtime::flush() const {
  core_->start_held();
  core_->check_alive();
}

void Runtime::wait() const {
  const Scope& scope = this_thread_scope();
  if (scope.recording != nullptr) throw_only_recorded();
  core_->wait_for_thread(scope);
}

}  // namespace abreast
