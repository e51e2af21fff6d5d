#pragma once

#include <memory>

#include "abreast/stream.hpp"
#include "cuda/foreign_streams.hpp"
#include "device/launch_capture.hpp"

namespace abreast::detail::cuda {

/// Throws ArgumentError for a default stream, which the driver cannot capture.
std::unique_ptr<LaunchCapture> begin_launch_capture(const Context& context, ForeignStreams& streams,
                                                    Stream stream);

}  // namespace abreast::detail::cuda
