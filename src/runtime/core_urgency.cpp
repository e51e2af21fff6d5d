// The part of Core that reserves SMs.

#include <fmt/core.h>

#include "runtime/core.hpp"

namespace abreast::detail {

Split Core::reserve(const Scope& scope, std::int64_t sms) {
  check_alive();
  // What suits a GPU must also run on a laptop's few cores.
  if (sms < 1 || (info_.is_gpu && sms >= info_.sms)) {
    throw ArgumentError(
        fmt::format("reserve: {} SMs cannot be reserved. Ask for 1 to {}, which leaves some of {}'s {} for "
                    "ordinary work.",
                    sms, info_.sms - 1, info_.id, info_.sms));
  }
  if (has_reservation_.exchange(true)) {
    throw StateError(
        fmt::format("reserve: {} has a reservation already, which serves all threads. End that one first, or "
                    "make it larger.",
                    info_.id));
  }
  try {
    Split split;
    scope.will_block();
    try {
      // Other libraries' kernels may use clusters, which need eights.
      split = device_->split(static_cast<std::uint32_t>(sms), sms % 8 == 0);
    } catch (const DeviceFault& fault) {
      throw_fault(fault);
    } catch (const DeviceError& reason) {
      if (!said_cannot_reserve_.exchange(true))
        scope.warn(
            fmt::format("No SMs are reserved, and urgent work has only its priority: {}", reason.what()));
    }
    set_reservation(split);
    return split;
  } catch (...) {
    has_reservation_ = false;
    throw;
  }
}

void Core::end_reservation() noexcept {
  if (forked_) return;
  set_reservation(std::nullopt);
  has_reservation_ = false;
}

// What is held was submitted before the change, and so starts before it.
void Core::set_reservation(std::optional<Split> split) {
  const Lock lock(mutex_);
  graph_.window_is_needed = true;
  settle();
  issuer_.pools.set_reservation(split);
}

void Core::warn_if_in_turn(const Scope& scope, const Request& request) {
  const bool in_turn = (scope.urgent || request.priority == Priority::urgent) && scope.hold == nullptr &&
                       request.owes_streams &&
                       (request.kernel != nullptr || request.runner == Runner::stream ||
                        std::holds_alternative<Replay>(request.work));
  if (!in_turn || said_urgent_in_turn_.exchange(true)) return;
  scope.warn(
      "An urgent task uses another library's memory outside a concurrent scope, so it waits for all that "
      "is on that library's stream. Put it in one scope with the work that it is to pass, or use "
      "abreast::asarray.");
}

}  // namespace abreast::detail
