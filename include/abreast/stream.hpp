#pragma once

struct CUstream_st;

namespace abreast {

/// The same type as `cudaStream_t` and `CUstream`. Null is the legacy default stream.
using Stream = ::CUstream_st*;

}  // namespace abreast
