#include "abreast/runtime.hpp"

#include <fmt/core.h>

#include <ostream>

#include "engine/engine.hpp"
#include "front/handles.hpp"
#include "front/sharing.hpp"
#include "program/printing.hpp"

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

// What is held was submitted before the change, and so starts before it.
void set_reservation(Engine& engine, std::optional<Split> split) {
  const Lock lock(engine.mutex);
  engine.start_window();
  engine.issuer.pools.set_reservation(split);
}

// Gives a Split of zeros where the device cannot, and says so once.
Split split_for(Core& core, std::uint32_t sms) try {
  this_thread_scope().will_block();
  // Other libraries' kernels may use clusters, which need eights.
  return core.naming_faults([&] { return core.device().split(sms, sms % 8 == 0); });
} catch (const DeviceFault&) {
  throw;
} catch (const DeviceError& reason) {
  if (!core.said_cannot_reserve.exchange(true))
    this_thread_scope().warn(
        fmt::format("No SMs are reserved, and urgent work has only its priority: {}", reason.what()));
  return {};
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const DeviceInfo& info) {
  const double gibibytes = static_cast<double>(info.memory_bytes) / (1 << 30);
  if (!info.is_gpu) return out << fmt::format("{}: {} threads, {:.0f} GiB", info.id, info.sms, gibibytes);
  return out << fmt::format(
             "{}: {}, sm_{}, {} SMs, {:.0f} GiB, {} copy engines, {} hardware queues, {} priorities, "
             "concurrent kernels: {}",
             info.id, info.name, info.compute_capability, info.sms, gibibytes, info.copy_engines,
             info.hardware_queues, info.priority_levels, info.concurrent_kernels ? "yes" : "no");
}

Runtime::Runtime() : core_(&default_core()) {}

Runtime::Runtime(std::string_view device) : core_(&core_for(device)) {}

const DeviceInfo& Runtime::device_info() const { return core_->info(); }

Counters Runtime::counters() const {
  const Lock lock = core_->engine().enter();
  return core_->engine().counters;
}

std::string Runtime::why_in_turn() const {
  const Lock lock = core_->engine().enter();
  return detail::why_in_turn(core_->engine().issuer.last_wave());
}

View Runtime::allocate(std::size_t size, Element element, bool pinned) const {
  return allocate_array(*core_, size, element, pinned ? Memory::pinned : Memory::device);
}

View Runtime::adopt(View foreign, Stream stream, std::shared_ptr<const void> owner) const {
  foreign = borrow(*core_, std::move(foreign), std::move(owner), "asarray", {});
  foreign.storage->stream = stream;
  take_over(foreign);
  return foreign;
}

Queue Runtime::queue(RunOn where) const {
  if (where == RunOn::own_thread) return Handles::queue(core_->engine().workers.make_queue(0));
  const Scope& scope = this_thread_scope();
  scope.check_may_wait("A queue that runs on its caller");
  auto state = core_->engine().workers.make_queue(scope.thread);
  thread_local CallerQueues mine;
  std::erase_if(mine.queues, [](const auto& weak) { return weak.expired(); });
  mine.queues.push_back(state);
  return Handles::queue(std::move(state));
}

Reservation Runtime::reserve(std::int64_t sms) const {
  core_->check_alive();
  const DeviceInfo& info = core_->info();
  // What suits a GPU must also run on a laptop's few cores.
  if (sms < 1 || (info.is_gpu && sms >= info.sms)) {
    throw ArgumentError(
        fmt::format("reserve: {} SMs cannot be reserved. Ask for 1 to {}, which leaves some of {}'s {} for "
                    "ordinary work.",
                    sms, info.sms - 1, info.id, info.sms));
  }
  if (core_->has_reservation.exchange(true)) {
    throw StateError(
        fmt::format("reserve: {} has a reservation already, which serves all threads. End that one first, or "
                    "make it larger.",
                    info.id));
  }
  Split split;
  try {
    split = split_for(*core_, static_cast<std::uint32_t>(sms));
  } catch (...) {
    core_->has_reservation = false;
    throw;
  }
  set_reservation(core_->engine(), split);
  Reservation reservation;
  reservation.core_.reset(core_);
  reservation.sms_ = split.first_sms;
  reservation.other_sms_ = info.sms - split.first_sms;
  return reservation;
}

void Reservation::End::operator()(Core* core) const noexcept {
  if (core->forked()) return;
  set_reservation(core->engine(), std::nullopt);
  core->has_reservation = false;
}

void Runtime::flush() const {
  const Lock lock = core_->engine().enter();
  core_->engine().start_window();
  core_->engine().progress.throw_if_faulted();
}

void flush() {
  for (Core* core : started_cores()) Handles::runtime(*core).flush();
}

}  // namespace abreast
