#pragma once

#include <cuda.h>

#include <string>
#include <utility>

#include "abreast/error.hpp"

// Every function of the driver that is used. Each is looked up in the form that it had in CUDA 12.4.
// clang-format off
#define ABREAST_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) \
  X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) \
  X(cuDevicePrimaryCtxRelease) X(cuCtxGetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuStreamCreate) \
  X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuStreamBeginCapture) \
  X(cuStreamEndCapture) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) \
  X(cuEventSynchronize) X(cuEventElapsedTime) X(cuMemPoolCreate) X(cuMemPoolDestroy) \
  X(cuMemPoolSetAttribute) X(cuMemAllocFromPoolAsync) X(cuMemFreeAsync) X(cuMemAlloc) X(cuMemFree) \
  X(cuMemGetInfo) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuPointerGetAttributes) X(cuMemcpyAsync) \
  X(cuMemsetD8Async) X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuModuleGetGlobal) \
  X(cuKernelGetFunction) X(cuFuncLoad) X(cuFuncGetName) X(cuFuncGetAttribute) X(cuFuncSetAttribute) \
  X(cuFuncGetParamInfo) X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuLaunchKernel) \
  X(cuLaunchCooperativeKernel) X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphGetNodes) X(cuGraphNodeGetType) \
  X(cuGraphAddEmptyNode) X(cuGraphAddKernelNode) X(cuGraphKernelNodeSetAttribute) X(cuGraphAddMemcpyNode) \
  X(cuGraphAddMemsetNode) X(cuGraphAddChildGraphNode) X(cuGraphInstantiateWithFlags) X(cuGraphExecDestroy) \
  X(cuGraphExecKernelNodeSetParams) X(cuGraphLaunch) \
  X(cuFuncGetModule) X(cuGraphKernelNodeGetParams) X(cuCtxGetStreamPriorityRange) \
  X(cuStreamCreateWithPriority) X(cuCtxSynchronize) X(cuGraphKernelNodeGetAttribute) \
  X(cuStreamIsCapturing) X(cuStreamGetCaptureInfo) X(cuThreadExchangeStreamCaptureMode) X(cuUserObjectCreate) \
  X(cuUserObjectRelease) X(cuGraphRetainUserObject) X(cuDevicePrimaryCtxGetState) X(cuCtxGetDevice) \
  X(cuStreamGetCtx) X(cuStreamQuery) X(cuGraphExecMemcpyNodeSetParams) X(cuGraphExecMemsetNodeSetParams) \
  X(cuGraphAddNode) X(cuGraphConditionalHandleCreate) X(cuMemsetD32Async) X(cuStreamGetPriority) \
  X(cuCtxGetFlags) X(cuCtxGetId) X(cuLaunchKernelEx) X(cuGraphDestroyNode) X(cuGraphKernelNodeSetParams) \
  X(cuGraphEventWaitNodeGetEvent)

// Those that came with CUDA 12.5. With an older driver they are null.
#define ABREAST_LATER_FUNCTIONS(X) \
  X(cuDeviceGetDevResource) X(cuDevSmResourceSplitByCount) X(cuDevResourceGenerateDesc) X(cuGreenCtxCreate) \
  X(cuGreenCtxDestroy) X(cuCtxFromGreenCtx) X(cuGreenCtxStreamCreate) X(cuCtxRecordEvent)
// clang-format on

namespace abreast::detail {

inline constexpr int oldest_version = 12040;
inline constexpr int later_version = 12050;

/// The CUDA driver as a table, so that tests can stand in for it.
struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator
#define ABREAST_DRIVER_FIELD(function) decltype(&::function) function = nullptr;
  ABREAST_DRIVER_FUNCTIONS(ABREAST_DRIVER_FIELD)
  ABREAST_LATER_FUNCTIONS(ABREAST_DRIVER_FIELD)
#undef ABREAST_DRIVER_FIELD

  // Deprecated, but nothing else keeps a context that PyCUDA made from being destroyed.
  CUresult (*cuCtxAttach)(CUcontext*, unsigned) = nullptr;  // NOLINT(readability-identifier-naming)
};

/// This machine has no GPU to use, as opposed to one that does not work.
class NoGpu : public DeviceError {
 public:
  explicit NoGpu(std::string reason, int status = 0)
      : DeviceError(reason + " Install NVIDIA's driver on a machine with a GPU, or set ABREAST_DEVICE=cpu.",
                    status),
        reason_(std::move(reason)) {}

  const std::string& reason() const { return reason_; }

 private:
  std::string reason_;
};

/// 13000 for CUDA 13.0, and 0 where there is no usable driver. It does not start the driver.
int driver_version();

/// Opens libcuda, for good. Throws NoGpu where there is none, and DeviceError where it is too old.
const Driver& load_driver();

}  // namespace abreast::detail
