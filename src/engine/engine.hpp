#pragma once

#include <memory>
#include <mutex>

#include "engine/issuer.hpp"
#include "engine/lifetimes.hpp"
#include "engine/observer.hpp"
#include "engine/submissions.hpp"
#include "engine/waits.hpp"
#include "engine/watcher.hpp"
#include "engine/workers.hpp"

namespace abreast::detail {

struct Settings {
  bool serial = false;
  Batching batching = Batching::automatic;
  bool print_schedules = false;
  Fusing fusing = Fusing::never;
};

[[noreturn]] void throw_forked();

/// One device's tasks: the lock, and the parts that meet at it. The lock is never held during a wait or
/// around user code. A part's method that takes no Lock takes the lock itself, unless it says otherwise, and
/// throws DeviceFault once the device is dead, unless it is noexcept.
class Engine {
 public:
  Engine(Core& owner, Device& on, const Settings& given) : core(owner), device(on), settings(given) {}

  /// Finishes the tasks in flight, and prints the errors that nobody raised. Only the first call waits.
  void shut_down() noexcept;

  /// Ends every task and thread, as the destructor needs.
  void stop() noexcept;

  /// For a user's call. Throws StateError in a forked child.
  Lock enter();

  /// Unlocks, and drops what finished tasks owned.
  void leave(Lock& lock);

  // Under the lock.

  /// Acts on all that the last change to the graph made possible.
  void settle();
  void start_window();
  void poll_all();
  /// The clock is read only for an observer.
  Observer::Moment moment() const { return observer != nullptr ? Clock::now() : Observer::Moment{}; }

  Core& core;  // opaque here
  Device& device;
  const DeviceInfo& info = device.info();
  const Settings settings;

  std::mutex mutex;
  std::uint64_t entries = 0;  // of users' calls
  bool forked = false;        // this is the child of a fork, which has none of our threads
  Observer* observer = nullptr;
  Counters counters;

  TaskGraph graph;
  LaneProgress progress{device, graph, settings.serial};
  Issuer issuer{*this};
  Submissions submissions{*this};
  Waits waits{*this};
  Lifetimes lifetimes{*this};
  Workers workers{*this};
  Watcher watcher{*this};

 private:
  bool shut_down_ = false;
};

}  // namespace abreast::detail
