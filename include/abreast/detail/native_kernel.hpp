#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "abreast/detail/element.hpp"

namespace abreast::detail {

struct NativeParameter {
  const char* mangled_type = nullptr;  // of a function that takes only this
  Element element{};
  std::uint32_t pointee_size = 0;
};

struct DeviceKernel;

/// A `__global__` function that nvcc built into the program, or that another library has loaded.
struct NativeKernel {
  void* handle = nullptr;                     // a CUkernel; null where the CUDA runtime gave none
  std::string why_none{};                     // or why there is no fatbin
  std::vector<NativeParameter> parameters{};  // of another library's: none, or with no `mangled_type`
  bool from_library = false;
  bool is_function = false;  // the handle is a CUfunction

  // Each of these may lead to its PTX.
  const void* host_function = nullptr;
  const DeviceKernel* built_here = nullptr;  // from the same source
  std::string fatbin{};
};

template <class T>
NativeParameter native_parameter() {
  NativeParameter parameter{typeid(void(T)).name(), element_of<T>};
  using Pointee = std::remove_pointer_t<T>;
  if constexpr (std::is_pointer_v<T> && std::is_object_v<Pointee>) {
    if constexpr (requires { sizeof(Pointee); }) parameter.pointee_size = sizeof(Pointee);
  }
  return parameter;
}

}  // namespace abreast::detail
