#pragma once

#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <source_location>
#include <string_view>
#include <type_traits>

#include "abreast/device_info.hpp"
#include "loader/driver.hpp"

namespace abreast::detail::cuda {

/// A context that PyCUDA made for itself, as `import pycuda.autoinit` does.
struct PrivateContext {
  CUcontext handle = nullptr;
  int ordinal = 0;
};

/// Nothing for a primary context.
std::optional<PrivateContext> as_private_context(const Driver& driver, CUcontext context);

/// While any thread captures in global mode, as PyTorch does, a query or a wait on another stream fails and
/// spoils the capture, unless its thread is relaxed.
class [[nodiscard]] Relaxed {
 public:
  explicit Relaxed(const Driver& driver) noexcept : driver_(driver) { swap(); }
  ~Relaxed() { swap(); }
  Relaxed(const Relaxed&) = delete;
  Relaxed& operator=(const Relaxed&) = delete;

 private:
  void swap() noexcept { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// The context that a runtime works in: the GPU's primary one, which every CUDA library shares, or PyCUDA's.
class Context {
 public:
  /// Keeps the context current and the thread relaxed while it lives, and then leaves the thread as it was.
  class [[nodiscard]] Current {
   public:
    explicit Current(const Context& context);
    Current(const Context& context, std::nothrow_t) noexcept;
    Current(const Driver& table, CUcontext handle) noexcept;
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

    bool succeeded() const { return status_ == CUDA_SUCCESS; }
    CUresult status() const { return status_; }

   private:
    const Driver& driver_;
    Relaxed relaxed_{driver_};
    CUresult status_ = CUDA_SUCCESS;
    bool pushed_ = false;
  };

  /// Throws NoGpu where the machine has none, and ArgumentError where it has too few. A private context is
  /// kept for good, whatever its maker does with it.
  Context(const Driver& table, int ordinal, CUcontext private_context = nullptr);
  /// Borrows the thread's current context, which must outlive it.
  explicit Context(const Driver& table);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Throws DeviceFault, OutOfMemory or DeviceError. `doing` completes "failed while ...".
  void check(CUresult status, std::string_view doing,
             std::source_location where = std::source_location::current()) const {
    if (status != CUDA_SUCCESS) fail(status, doing, where);
  }

  int attribute(CUdevice_attribute which) const;
  CUcontext handle() const { return context_; }
  CUdevice device() const { return device_; }
  int ordinal() const { return ordinal_; }
  const DeviceInfo& info() const { return info_; }
  bool is_private() const { return is_private_; }

  /// Beside a private context, the primary one once another library has started it. Else null.
  const Context* primary_beside() const { return is_private_ ? find_primary() : nullptr; }

  const Driver& driver;

 private:
  [[noreturn]] void fail(CUresult status, std::string_view doing, std::source_location where) const;
  void choose_device();
  void read_info();
  void keep_private();
  const Context* find_primary() const;

  int ordinal_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  bool is_private_;
  DeviceInfo info_;
  mutable std::mutex finding_primary_;
  mutable std::unique_ptr<Context> primary_;
};

template <auto Destroy>
struct Release {
  const Context* context = nullptr;

  // A failure is ignored: at exit the driver may be gone, and after a fault so is the object.
  template <class Object>
  void operator()(Object* object) const noexcept {
    const Context::Current current(*context, std::nothrow);
    (context->driver.*Destroy)(object);
  }
};

/// Owns one of the driver's objects.
template <class Pointer, auto Destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Release<Destroy>>;

using OwnedStream = Handle<CUstream, &Driver::cuStreamDestroy>;
using OwnedEvent = Handle<CUevent, &Driver::cuEventDestroy>;

[[noreturn]] void throw_private_context(std::string_view what);

/// The context must be current.
OwnedStream make_stream(const Context& context, unsigned flags = CU_STREAM_NON_BLOCKING);
OwnedEvent make_event(const Context& context, unsigned flags = CU_EVENT_DISABLE_TIMING);

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace abreast::detail::cuda
