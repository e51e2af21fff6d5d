#include "calls/launched_kernels.hpp"

#include <algorithm>
#include <cstring>

#include "compile/type_names.hpp"
#include "loader/parameters.hpp"

namespace abreast::detail::calls {
namespace {

bool are_same(std::span<const CUlaunchAttribute> one, std::span<const CUlaunchAttribute> other) {
  return std::ranges::equal(one, other, [](const CUlaunchAttribute& a, const CUlaunchAttribute& b) {
    return a.id == b.id && std::ranges::equal(a.value.pad, b.value.pad);
  });
}

// A name with no types is most likely of a kernel that takes plain numbers and pointers.
Parameter parameter_of(const FunctionName& function, std::size_t index, std::size_t count,
                       std::uint32_t size) {
  const bool is_typed = function.parameter_types.size() == count;
  const Parameter typed = is_typed ? describe_parameter(function.parameter_types[index], size) : Parameter{};
  const bool is_scalar =
      is_typed ? typed.kind != Parameter::Kind::structure && size <= 8 : size == 4 || size == 8;
  return {.kind = is_scalar ? typed.kind : Parameter::Kind::structure, .size = size};
}

bool describe(const Driver& driver, CUfunction handle, cuda::CudaKernel& kernel) {
  std::size_t offset = 0;
  std::size_t size = 0;
  if (driver.cuFuncGetParamInfo(handle, 0, &offset, &size) == CUDA_SUCCESS ||
      driver.cuKernelGetFunction(&kernel.function, reinterpret_cast<CUkernel>(handle)) != CUDA_SUCCESS)
    kernel.function = handle;
  const char* symbol = nullptr;
  if (driver.cuFuncGetName(&symbol, kernel.function) != CUDA_SUCCESS) return false;

  std::vector<ParameterPlace> places;
  if (read_parameter_places(driver.cuFuncGetParamInfo, kernel.function, places) != CUDA_SUCCESS) return false;
  const FunctionName function = split_function(demangle(symbol));
  kernel.description.symbol = symbol;
  kernel.description.name = function.name.substr(0, function.name.find('<'));
  kernel.unbatchable = "is another library's";
  Signature& signature = kernel.description.signature;
  for (const auto& [at, bytes] : places) {
    signature.parameters.push_back(parameter_of(function, signature.parameters.size(), places.size(), bytes));
    signature.parameters.back().offset = at;
    signature.size = std::max(signature.size, at + bytes);
  }
  return true;
}

}  // namespace

const cuda::CudaKernel* LaunchedKernels::find(const Driver& driver, CUfunction handle,
                                              std::span<const CUlaunchAttribute> attributes) {
  std::list<cuda::CudaKernel>& known = by_handle_[handle];
  for (const cuda::CudaKernel& kernel : known) {
    if (are_same(kernel.attributes, attributes)) return &kernel;
  }
  cuda::CudaKernel& added = known.emplace_back();
  added.attributes.assign(attributes.begin(), attributes.end());
  if (describe(driver, handle, added)) return &added;
  known.pop_back();
  return nullptr;
}

bool is_same_kernel(const DeviceKernel& one, const DeviceKernel& other) {
  const auto& a = static_cast<const cuda::CudaKernel&>(one);
  const auto& b = static_cast<const cuda::CudaKernel&>(other);
  return a.function == b.function && a.description.symbol == b.description.symbol &&
         are_same(a.attributes, b.attributes);
}

}  // namespace abreast::detail::calls
