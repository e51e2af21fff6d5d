#include "explain/library.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace abreast::detail::explain {

const Library cuda{.name = "CUDA",
                   .streams = "cudaStreamCreate",
                   .unfenced_streams = "cudaStreamCreateWithFlags and cudaStreamNonBlocking",
                   .priority = "cudaStreamCreateWithPriority",
                   .graph = "cudaStreamBeginCapture",
                   .pinned_upload = "cudaMallocHost and cudaMemcpyAsync",
                   .pinned_download = "cudaMallocHost and cudaMemcpyAsync",
                   .pool = "Or use cudaMallocAsync and cudaFreeAsync.",
                   .prefetch = "cudaMemPrefetchAsync",
                   .has_green_contexts = true};

const Library pytorch{.name = "PyTorch",
                      .streams = "`with torch.cuda.stream(torch.cuda.Stream()):`",
                      .unfenced_streams = "`torch.cuda.Stream()`",
                      .priority = "`torch.cuda.Stream(priority=-1)`",
                      .graph = "`with torch.cuda.graph(graph):`",
                      .pinned_upload = "`pin_memory=True`, and `x.to(device, non_blocking=True)`",
                      .pinned_download = "`pin_memory=True`, and `host.copy_(x, non_blocking=True)`",
                      .pool = "PyTorch keeps a pool, so leave `torch.cuda.empty_cache()` out of the loop.",
                      .can_be_replayed = true};

const Library cupy{.name = "CuPy",
                   .streams = "`with cupy.cuda.Stream(non_blocking=True):`",
                   .unfenced_streams = "`cupy.cuda.Stream(non_blocking=True)`",
                   .priority = "`cupy.cuda.Stream(priority=-1)`",
                   .graph = "`stream.begin_capture()`",
                   .pinned_upload = "`cupyx.empty_pinned`, and `x.set(host, stream)`",
                   .pinned_download = "`cupyx.empty_pinned`, and `x.get(out=host, blocking=False)`",
                   .pool = "CuPy keeps a pool, so do not call `set_allocator(None)` or `free_all_blocks()`.",
                   .prefetch = "`cupy.cuda.runtime.memPrefetchAsync`",
                   .can_be_replayed = true};

const Library numba{
    .name = "Numba",
    .streams = "`kernel[grid, block, cuda.stream()]`",
    .pinned_upload = "`cuda.pinned_array`, and `x.copy_to_device(host, stream)`",
    .pinned_download = "`cuda.pinned_array`, and `x.copy_to_host(host, stream)`",
    .pool = "Give kernels arrays from `cuda.to_device`, since each launch copies a NumPy one.",
    .can_be_replayed = true};

const Library pycuda{
    .name = "PyCUDA",
    .streams = "`stream=stream`, with a `pycuda.driver.Stream()` that is made once and kept",
    .unfenced_streams = "`pycuda.driver.Stream(flags=1)`",
    .pinned_upload = "`pycuda.driver.pagelocked_empty`, and `memcpy_htod_async`",
    .pinned_download = "`pycuda.driver.pagelocked_empty`, and `memcpy_dtoh_async`",
    .pool = "Or give arrays `allocator=pool.allocate`, from a `pycuda.tools.DeviceMemoryPool`.",
    .can_be_replayed = true};

const Library jax{.name = "JAX"};

const Library julia{.name = "Julia",
                    .streams = "a task each, by `Threads.@spawn`",
                    .unfenced_streams = "`CuStream(; flags=CUDA.STREAM_NON_BLOCKING)`",
                    .priority = "`CuStream(; priority=-1)`",
                    .graph = "`CUDA.@captured`",
                    .pinned_upload = "`CUDA.pin`",
                    .pinned_download = "`CUDA.pin`",
                    .pool = "CUDA.jl keeps a pool, so leave `CUDA.reclaim()` out of the loop."};

const Library& library_of(const Model& model) {
  const std::array<std::pair<std::string_view, const Library*>, 5> marks{{{"at::native::", &pytorch},
                                                                          {"at::cuda::", &pytorch},
                                                                          {"cupy_", &cupy},
                                                                          {"[abi:v", &numba},
                                                                          {"cudapy", &numba}}};
  std::vector<std::size_t> launches(model.trace->names.size());
  for (const Op& op : model.ops) ++launches[op.recorded->name];
  std::map<const Library*, std::size_t> counts;
  for (trace::Name name = 0; name < launches.size(); ++name) {
    const auto* mark = std::ranges::find_if(marks, [&](const auto& each) {
      return launches[name] != 0 && model.trace->names[name].find(each.first) != std::string_view::npos;
    });
    if (mark != marks.end()) counts[mark->second] += launches[name];
  }
  // One library may only have made the arrays for another's kernels.
  const auto most = std::ranges::max_element(
      counts, {}, [](const auto& each) { return std::pair(each.second, each.first->name); });
  if (most != counts.end() && most->second > model.ops.size() / 4) return *most->first;
  for (const Library* each : {&pytorch, &cupy, &pycuda, &jax, &julia}) {
    if (each->name == model.trace->library) return *each;
  }
  return most != counts.end() ? *most->first : cuda;
}

}  // namespace abreast::detail::explain
