#include "abreast/runtime.hpp"

#include "api/handles.hpp"
#include "api/runtimes.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/sharing.hpp"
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
  const Scope& scope = this_thread_scope();
  foreign = borrow(*core_, scope, std::move(foreign), std::move(owner), "asarray", {});
  foreign.storage->stream = stream;
  take_over(scope, foreign);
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
