#pragma once

#include <cstdint>

#include "bindings/interpreter.hpp"
#include "runtime/scope.hpp"

namespace abreast::python {

using namespace detail;

/// One call from Python. It gives the thread the scope of its Python context, and at its end lets go of the
/// objects that finished tasks held.
class Call final : Language {
 public:
  Call();
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  const Scope& scope() const { return scope_; }

  /// Runs C++ that does not touch Python. The GIL is let go only if that blocks: a thread that gave it up at
  /// every launch would wait 5 ms to get it back from a busy one.
  template <class Work>
  decltype(auto) run(const Work& work) {
    const Resume resume{*this};
    return work();
  }

  /// The same, for work that is slow in any case.
  template <class Work>
  decltype(auto) run_slow(const Work& work) {
    will_block();
    return run(work);
  }

 private:
  struct Resume {
    Call& call;
    ~Resume() {
      if (call.released_ != nullptr) restore_thread(std::exchange(call.released_, nullptr));
    }
  };

  void will_block() noexcept override;
  bool interrupted() noexcept override;
  void warn(const std::string& message) override;
  void add_current_streams(Core& core, Request& request) override;
  void add_capturable_streams(Core& core, LibraryStreams& streams) override;
  void* program_context() override;

  Scope& scope_;
  Scope outer_;
  PyThreadState* released_ = nullptr;
};

/// The GPU's number, or -1 for the CPU device.
int ordinal_of(const Core& core);

/// From the number that the array and stream protocols use.
Stream stream_from(std::uintptr_t number);

void note_main_thread();

}  // namespace abreast::python
