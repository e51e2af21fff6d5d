#include "shortcut/packed_launch.hpp"

#include <cmath>
#include <cstring>

namespace abreast::shortcut {
namespace {

// The gate exports all of the driver's functions.
template <class Function>
Function* from_the_gate(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

auto* const get_context = from_the_gate<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
auto* const launch_kernel = from_the_gate<decltype(cuLaunchKernel)>("cuLaunchKernel");
auto* const parameter_of_function = from_the_gate<decltype(cuFuncGetParamInfo)>("cuFuncGetParamInfo");
auto* const parameter_of_kernel = from_the_gate<decltype(cuKernelGetParamInfo)>("cuKernelGetParamInfo");

bool place_of(CUfunction handle, std::size_t parameter, std::size_t& offset, std::size_t& size) {
  return parameter_of_function(handle, parameter, &offset, &size) == CUDA_SUCCESS ||
         parameter_of_kernel(reinterpret_cast<CUkernel>(handle), parameter, &offset, &size) == CUDA_SUCCESS;
}

std::size_t size_of(char code) {
  switch (code) {
    case 'b':
    case 'B':
      return 1;
    case 'h':
    case 'H':
      return 2;
    case 'i':
    case 'I':
    case 'f':
      return 4;
    default:
      return 8;
  }
}

}  // namespace

CUcontext current_context() {
  CUcontext context = nullptr;
  get_context(&context);
  return context;
}

void PackedLaunch::add(const void* bytes, std::size_t size, std::size_t alignment) {
  const std::size_t place = (arguments.size() + alignment - 1) & ~(alignment - 1);
  arguments.resize(place + size);
  std::memcpy(&arguments[place], bytes, size);
}

bool PackedLaunch::add_number(char code, nb::handle value) {
  const auto put = [&](auto number, std::size_t size) { add(&number, size, size); };
  if (code == '?') {
    put(PyObject_IsTrue(value.ptr()), 1);
  } else if (code == 'd') {
    put(PyFloat_AsDouble(value.ptr()), sizeof(double));
  } else if (code == 'f') {
    put(static_cast<float>(PyFloat_AsDouble(value.ptr())), sizeof(float));
  } else if (PyLong_CheckExact(value.ptr())) {  // Numba gives a larger one another type
    put(PyLong_AsLongLong(value.ptr()), size_of(code));
  } else {
    put(PyLong_AsUnsignedLongLongMask(value.ptr()), size_of(code));
  }
  return PyErr_Occurred() == nullptr || (PyErr_Clear(), false);
}

// NumPy's arrayscalars.h puts the value straight after the object's head.
bool PackedLaunch::add_scalar(char code, nb::handle value) {
  const void* const bytes = value.ptr() + 1;
  // The libraries pass a float through a double, which may change a NaN's bits.
  if (code == 'f' && std::isnan(*static_cast<const float*>(bytes))) return add_number(code, value);
  const std::size_t size = size_of(code);
  return add(bytes, size, size), true;
}

CUresult PackedLaunch::make() {
  std::size_t size = arguments.size();
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, arguments.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                             &size, CU_LAUNCH_PARAM_END};
  const auto [grid, block, shared_bytes, stream] = shape;
  return launch_kernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes,
                       stream, nullptr, size != 0 ? extra.data() : nullptr);
}

void Witness::before(const Call& call) noexcept {
  if (outer_ != nullptr) outer_->before(call);
  if (++calls_ != 1 || call.launch == nullptr) return;
  const detail::gate::LaunchCall& seen = *call.launch;
  launch_.shape = {seen.grid, seen.block, seen.shared_bytes, call.stream};
  if (void** extra = seen.extra) {
    if (extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE) return;
    launch_.add_words({static_cast<const char*>(extra[1]), *static_cast<const std::size_t*>(extra[3])});
  }
  std::size_t offset = 0;
  std::size_t size = 0;
  for (std::size_t each = 0; seen.parameters != nullptr && place_of(seen.function, each, offset, size);
       ++each) {
    launch_.arguments.resize(offset + size);
    std::memcpy(&launch_.arguments[offset], seen.parameters[each], size);
  }
  launch_.function = seen.function;
}

}  // namespace abreast::shortcut
