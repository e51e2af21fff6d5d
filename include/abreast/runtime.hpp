#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "abreast/counters.hpp"
#include "abreast/detail/native_kernel.hpp"
#include "abreast/device_info.hpp"
#include "abreast/host_task.hpp"
#include "abreast/kernel.hpp"
#include "abreast/urgent.hpp"

namespace abreast {

/// A handle to a device's one runtime, which starts on first use and lives until the program exits. Every
/// call may be made from any thread, with no set-up there. Kernels and arrays remember their runtime.
class Runtime {
 public:
  /// The default: ABREAST_DEVICE, else the first GPU or a launched rank's own, else the CPU device.
  Runtime();

  /// "cuda", "cuda:N" or "cpu". Throws DeviceError if that device cannot be used.
  explicit Runtime(std::string_view device);

  const DeviceInfo& device_info() const;
  Counters counters() const;

  /// If most of the tasks that a scope last started had to run in turn, the argument or variable that made
  /// them. Else empty.
  std::string why_in_turn() const;

  /// Compiles and loads a kernel from CUDA C++ or PTX: text, a Source or a path. Throws CompileError.
  Kernel kernel(detail::SourceArgument source, const KernelOptions& options = {}) const;
  template <std::convertible_to<std::string_view> Name>
  Kernel kernel(detail::SourceArgument source, const Name& name) const {
    return kernel(std::move(source), KernelOptions{.name = std::string(std::string_view(name))});
  }

  /// Several kernels in one module, which is how template kernels come to share its variables.
  std::vector<Kernel> kernels(detail::SourceArgument source, const std::vector<std::string>& names) const;

  /// A `__global__` function that nvcc built. It needs <abreast/nvcc.hpp>.
  template <class... Parameters>
  Kernel kernel(void (*function)(Parameters...), const KernelOptions& options = {}) const;

  /// These throw OutOfMemory, after waiting for memory that dropped arrays still hold.
  template <class T>
  Array<T> empty(std::size_t size) const {
    return Array<T>(allocate(size, detail::element_of<T>, false));
  }
  template <class T>
  Array<T> zeros(std::size_t size) const {
    Array<T> result = empty<T>(size);
    abreast::zero(result);
    return result;
  }
  /// Page-locked host memory, not initialised. Kernels can use it, and copies to and from it overlap them.
  template <class T>
  Array<T> pinned(std::size_t size) const {
    return Array<T>(allocate(size, detail::element_of<T>, true));
  }

  /// A copy, in device memory.
  template <std::ranges::contiguous_range Values>
  auto array(const Values& values) const {
    return copy_of<std::ranges::range_value_t<Values>>(values, std::ranges::size(values));
  }
  template <class T>
  Array<T> array(std::initializer_list<T> values) const {
    return copy_of<T>(values, values.size());
  }
  template <class T>
  Array<T> array(const Array<T>& values) const {
    return copy_of<T>(values, values.size());
  }

  /// Another library's device memory, not copied. Tasks on it follow what is now queued on `stream`; from
  /// here on, only this runtime orders it. `owner` is kept until the array is gone and its tasks have
  /// finished.
  template <class T>
  Array<T> asarray(T* data, std::size_t size, Stream stream = nullptr,
                   std::shared_ptr<const void> owner = {}) const {
    return Array<T>(adopt({.storage = nullptr, .data = data, .size = size, .element = detail::element_of<T>},
                          stream, std::move(owner)));
  }

  Queue queue(RunOn where = RunOn::own_thread) const;

  template <std::invocable Function>
  auto host_task(Function&& function, const HostTaskOptions& options = {}) const {
    return detail::host_task(core_, std::forward<Function>(function), options);
  }
  template <std::invocable<Stream> Function>
  auto task(Function&& function, const TaskOptions& options = {}) const {
    return detail::task(core_, std::forward<Function>(function), options);
  }

  /// Keeps at least this many SMs for urgent work. The first of each size waits for the work in flight.
  /// Throws ArgumentError for none or all of them, and StateError if there is a reservation already.
  Reservation reserve(std::int64_t sms) const;

  void flush() const;

  /// Blocks for all that this thread has submitted here. Throws the first error not yet raised.
  void wait() const;

  friend bool operator==(const Runtime&, const Runtime&) = default;

 private:
  friend struct detail::Handles;

  explicit Runtime(detail::Core& core) : core_(&core) {}
  detail::View allocate(std::size_t size, detail::Element element, bool pinned) const;
  detail::View adopt(detail::View foreign, Stream stream, std::shared_ptr<const void> owner) const;
  Kernel adopt(const detail::NativeKernel& native, const KernelOptions& options) const;

  template <class T, class Values>
  Array<T> copy_of(const Values& values, std::size_t size) const {
    Array<T> result = empty<T>(size);
    abreast::copy(result, values);
    return result;
  }

  detail::Core* core_;
};

// The same calls on the default runtime.

inline const DeviceInfo& device_info() { return Runtime().device_info(); }
inline Counters counters() { return Runtime().counters(); }
inline std::string why_in_turn() { return Runtime().why_in_turn(); }
inline Reservation reserve(std::int64_t sms) { return Runtime().reserve(sms); }
inline Queue queue(RunOn where = RunOn::own_thread) { return Runtime().queue(where); }

inline Kernel kernel(detail::SourceArgument source, const KernelOptions& options = {}) {
  return Runtime().kernel(std::move(source), options);
}
template <std::convertible_to<std::string_view> Name>
Kernel kernel(detail::SourceArgument source, const Name& name) {
  return Runtime().kernel(std::move(source), name);
}
inline std::vector<Kernel> kernels(detail::SourceArgument source, const std::vector<std::string>& names) {
  return Runtime().kernels(std::move(source), names);
}

template <class T>
Array<T> empty(std::size_t size) {
  return Runtime().empty<T>(size);
}
template <class T>
Array<T> zeros(std::size_t size) {
  return Runtime().zeros<T>(size);
}
template <class T>
Array<T> pinned(std::size_t size) {
  return Runtime().pinned<T>(size);
}
template <class Values>
auto array(const Values& values) {
  return Runtime().array(values);
}
template <class T>
Array<T> array(std::initializer_list<T> values) {
  return Runtime().array(values);
}
template <class T>
Array<T> asarray(T* data, std::size_t size, Stream stream = nullptr, std::shared_ptr<const void> owner = {}) {
  return Runtime().asarray(data, size, stream, std::move(owner));
}

}  // namespace abreast
