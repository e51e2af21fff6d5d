#pragma once

// Kernels that something else compiled and loaded.

#include <functional>
#include <memory>

#include "abreast/detail/native_kernel.hpp"
#include "abreast/stream.hpp"
#include "cuda/foreign_code.hpp"
#include "cuda/rewriter.hpp"

namespace abreast::detail::cuda {

std::unique_ptr<Module> adopt_native(const Context& context, const Rewriter& rewriter,
                                     ForeignCode& foreign_code, const NativeKernel& native);

/// The function that `launch` puts on `stream`, for a library that shows no handle. Nothing runs. Null where
/// `launch` returns false. The stream's context must be current.
CUfunction function_launched(const Driver& driver, Stream stream, const std::function<bool()>& launch);

}  // namespace abreast::detail::cuda
