#pragma once

#include <cstdint>
#include <functional>

#include "bindings/interpreter.hpp"
#include "front/core.hpp"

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

  /// The stream that CuPy has current, or nothing where it cannot be asked. The submission that follows does
  /// not ask the libraries again.
  std::optional<Stream> cupy_stream(Device& device);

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
  void read_current_streams(Device& device, LibraryStreams& streams,
                            std::shared_ptr<const void>* owner) override;
  void* program_context() override;

  Scope& scope_;
  Scope outer_;
  PyThreadState* released_ = nullptr;
  LibraryStreams streams_just_read_;
};

/// Runs the runtime's work from inside another library's call to the driver, which may or may not hold the
/// GIL.
void run_inside_library(const std::function<void()>& work);

/// The GPU's number, or -1 for the CPU device.
int ordinal_of(const DeviceInfo& device);

void note_main_thread();

}  // namespace abreast::python
