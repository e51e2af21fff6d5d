#include <utility>

#include "gate/preloaded/process.hpp"

namespace abreast::detail::gate {

extern "C" const GateInterface abreast_gate_interface_1;
constinit const GateInterface abreast_gate_interface_1{
    .set_watched =
        [](bool is_watched) {
          if (Gate* gate = this_gate())
            is_watched ? gate->step_aside(Reason::watched) : gate->step_back(Reason::watched);
        },
    .set_urgent = [](bool is_urgent) { return std::exchange(wishes.is_urgent, is_urgent); },
    .set_observer = [](GateObserver* observer) { return std::exchange(wishes.observer, observer); },
    .fail_next_launch = [](int status) { wishes.next_launch = static_cast<CUresult>(status); },
    .ticket_for = [](void* kernel) { return this_gate() != nullptr ? this_gate()->promise_code(kernel) : 0; },
    .offer_code =
        [](std::uint64_t ticket, const char* bytes, std::size_t size) {
          if (Gate* gate = this_gate()) gate->offer_code(ticket, {bytes, size});
        },
    .count_native_launches =
        [](std::uint64_t more) {
          if (Gate* gate = this_gate()) gate->count_native_launches(more);
        },
};

}  // namespace abreast::detail::gate
