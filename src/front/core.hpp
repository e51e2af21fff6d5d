#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "abreast/error.hpp"
#include "front/foreign_graphs.hpp"
#include "front/modules.hpp"
#include "scope/scope.hpp"

namespace abreast::detail {

class Engine;
struct Settings;

/// One device's runtime, which the public Runtime is a handle to. Only the front can look inside its engine.
class Core {
 public:
  Core(std::unique_ptr<Device> device, const Settings& settings);
  ~Core();

  Device& device() const { return *device_; }
  const DeviceInfo& info() const { return info_; }
  Modules& modules() { return modules_; }
  Engine& engine() const { return *engine_; }

  bool forked() const;
  void check_alive() const;
  Split reserved() const;

  /// For work on the device outside the engine: a fault that it meets is thrown with the tasks in flight.
  template <class Work>
  decltype(auto) naming_faults(const Work& work) const {
    try {
      return work();
    } catch (const DeviceFault& fault) {
      throw_fault(fault);
    }
  }

  ForeignGraphs foreign_graphs;
  std::mutex serial_turn;  // held through each task under ABREAST_SERIAL
  std::atomic<bool> has_reservation = false;
  std::atomic<bool> said_cannot_reserve = false;
  std::atomic<bool> said_urgent_in_turn = false;

 private:
  [[noreturn]] void throw_fault(const DeviceFault& fault) const;

  std::unique_ptr<Device> device_;
  const DeviceInfo& info_;
  Modules modules_;
  std::unique_ptr<Engine> engine_;
};

/// Each device has one Core, which is never destroyed: static arrays and detached threads may outlive main.
Core& default_core();
Core& core_for(std::string_view device);
std::vector<Core*> started_cores();

/// The GPU that is this rank's by its place on its node. It starts no runtime.
int local_gpu();

/// Finishes the tasks in flight, and prints the errors that nobody raised. Only the first call waits.
void shut_down(Core& core) noexcept;

}  // namespace abreast::detail
