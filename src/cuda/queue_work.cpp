#include "cuda/queue_work.hpp"

#include "cuda/graphs.hpp"

namespace abreast::detail::cuda {

void queue_work(const Context& context, const Work& work, CUstream stream, KernelLaunch& room) {
  const Driver& driver = context.driver;
  const auto launch = [&](const auto& /*launch or batch*/) {
    const CUDA_KERNEL_NODE_PARAMS& k = room.describe(work);
    context.check(
        is_cooperative(work)
            ? driver.cuLaunchCooperativeKernel(k.func, k.gridDimX, k.gridDimY, k.gridDimZ, k.blockDimX,
                                               k.blockDimY, k.blockDimZ, k.sharedMemBytes, stream,
                                               k.kernelParams)
            : driver.cuLaunchKernel(k.func, k.gridDimX, k.gridDimY, k.gridDimZ, k.blockDimX, k.blockDimY,
                                    k.blockDimZ, k.sharedMemBytes, stream, k.kernelParams, nullptr),
        "launching a kernel");
  };
  std::visit(
      Overloaded{
          [](const Join&) {},
          [&](const Copy& copy) {
            context.check(
                driver.cuMemcpyAsync(address_of(copy.to), address_of(copy.from), copy.bytes, stream),
                "copying");
          },
          [&](const Fill& fill) {
            context.check(driver.cuMemsetD8Async(address_of(fill.to), static_cast<unsigned char>(fill.value),
                                                 fill.bytes, stream),
                          "filling");
          },
          [&](const Replay& replay) {
            context.check(driver.cuGraphLaunch(static_cast<CudaGraph*>(replay.graph)->executable(), stream),
                          "launching a graph");
          },
          launch,
      },
      work);
}

void queue_alone(const Context& context, const Work& work, CUstream stream) {
  const Context::Current current(context);
  queue_work(context, work, stream, *std::make_unique<KernelLaunch>());
}

void order_streams(const Context& context, CUstream earlier, CUstream later) {
  constexpr std::string_view ordering = "ordering another library's streams";
  const Context::Current current(context);
  const OwnedEvent edge = make_event(context);
  context.check(context.driver.cuEventRecord(edge.get(), earlier), ordering);
  context.check(context.driver.cuStreamWaitEvent(later, edge.get(), 0), ordering);
}

}  // namespace abreast::detail::cuda
