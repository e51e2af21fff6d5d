#pragma once

// What the gate of `abreast run` offers to the rest of abreast, which is in other libraries of its process.

#include <dlfcn.h>

#include <array>
#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming): they are the driver's
struct CUfunc_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace abreast::detail {
namespace gate {

struct LaunchCall {
  CUfunc_st* function = nullptr;  // or a CUkernel
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
};

}  // namespace gate

/// Hears of each of its thread's calls to the driver that could touch memory, before the gate acts on it.
class GateObserver {
 public:
  struct Call {
    bool only_queues = false;  // on this stream, where null is the legacy one
    CUstream_st* stream = nullptr;
    const gate::LaunchCall* launch = nullptr;  // unless it has attributes
  };
  virtual void before(const Call& call) noexcept = 0;

 protected:
  ~GateObserver() = default;
};

struct GateInterface {
  /// Nothing is held until as many calls with false. A watcher tells a function's calls by their thread.
  void (*set_watched)(bool is_watched);
  /// These two are for the calling thread, and return what it had.
  bool (*set_urgent)(bool is_urgent);
  GateObserver* (*set_observer)(GateObserver* observer);
  /// This thread's next launch fails with this status, and is not made. 0 takes that back.
  void (*fail_next_launch)(int status);
  /// Promises an offer, and gives a ticket for a kernel's module, or with null for the last module that this
  /// thread loaded.
  std::uint64_t (*ticket_for)(void* kernel);
  /// The fatbin or the PTX that the module's machine code was made from.
  void (*offer_code)(std::uint64_t ticket, const char* bytes, std::size_t size);
  void (*count_native_launches)(std::uint64_t more);
};

/// Null except under `abreast run`. The number in the name changes with the interface.
inline const GateInterface* find_gate() {
  static const auto* const found =
      static_cast<const GateInterface*>(dlsym(RTLD_DEFAULT, "abreast_gate_interface_1"));
  return found;
}

}  // namespace abreast::detail
