#pragma once

#include <memory>
#include <new>
#include <source_location>
#include <string_view>
#include <type_traits>

#include "abreast/device_info.hpp"
#include "loader/driver.hpp"

namespace abreast::detail::cuda {

/// A GPU's primary context, which every CUDA library shares.
class Context {
 public:
  /// Keeps the context current while it lives, and then leaves the thread as it found it.
  class [[nodiscard]] Current {
   public:
    explicit Current(const Context& context);
    Current(const Context& context, std::nothrow_t) noexcept;
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    const Driver& driver_;
    CUresult status_ = CUDA_SUCCESS;
    bool pushed_ = false;
  };

  /// Throws NoGpu where the machine has none, and ArgumentError where it has too few.
  Context(const Driver& table, int ordinal);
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

  const Driver& driver;

 private:
  [[noreturn]] void fail(CUresult status, std::string_view doing, std::source_location where) const;
  void choose_device();
  void read_info();

  int ordinal_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  DeviceInfo info_;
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
OwnedStream make_stream(const Context& context);
OwnedEvent make_event(const Context& context, unsigned flags = CU_EVENT_DISABLE_TIMING);

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace abreast::detail::cuda
