#include <memory>
#include <utility>

#include "launch.cuh"

namespace {

std::vector<std::shared_ptr<CUstream_st>> make_streams(std::size_t count) {
  std::vector<std::shared_ptr<CUstream_st>> streams;
  while (streams.size() < count) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    streams.emplace_back(stream, cudaStreamDestroy);
  }
  return streams;
}

}  // namespace

HandStream::HandStream(Priority priority) {
  int lowest = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &greatest));
  cudaStream_t stream = nullptr;
  check(
      cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority == highest ? greatest : lowest));
  stream_.reset(stream, cudaStreamDestroy);
}

void HandStream::launch(const Job& job, unsigned* data) const { ::launch(job, data, stream_.get()); }

void HandStream::copy(void* to, const void* from, std::size_t bytes) const {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()));
}

bool HandStream::done() const { return cudaStreamQuery(stream_.get()) == cudaSuccess; }

void HandStream::wait() const { check(cudaStreamSynchronize(stream_.get())); }

void cuda_memcpy(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  check(cudaStreamSynchronize(nullptr));
}

Run on_one_stream(std::vector<Job> jobs, Datasets data) {
  return [jobs = std::move(jobs), data, stream = make_streams(1).front()] {
    for (const Job& job : jobs) launch(job, data[job.dataset], stream.get());
    check(cudaStreamSynchronize(stream.get()));
  };
}

Run on_a_stream_each(std::vector<Job> jobs, Datasets data) {
  return [jobs = std::move(jobs), data, streams = make_streams(data.size())] {
    for (const Job& job : jobs) launch(job, data[job.dataset], streams[job.dataset].get());
    check(cudaDeviceSynchronize());
  };
}

Run as_captured_graph(const std::vector<Job>& jobs, Datasets data) {
  const auto streams = make_streams(data.size());
  cudaStream_t origin = streams.front().get();
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));

  check(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  check(cudaEventRecord(event, origin));
  for (std::size_t other = 1; other < streams.size(); ++other)
    check(cudaStreamWaitEvent(streams[other].get(), event));
  for (const Job& job : jobs) launch(job, data[job.dataset], streams[job.dataset].get());
  for (std::size_t other = 1; other < streams.size(); ++other) {
    check(cudaEventRecord(event, streams[other].get()));
    check(cudaStreamWaitEvent(origin, event));
  }
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(origin, &graph));

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph));
  check(cudaGraphDestroy(graph));
  check(cudaEventDestroy(event));
  return [executable = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy),
          stream = streams.front()] {
    check(cudaGraphLaunch(executable.get(), stream.get()));
    check(cudaStreamSynchronize(stream.get()));
  };
}

namespace {

struct Chains {
  unsigned* data[64];
};

__global__ void tiny_in_a_loop(const __grid_constant__ Chains chains, unsigned steps) {
  unsigned* const data = chains.data[blockIdx.x];
  for (unsigned salt = 1; salt <= steps; ++salt) {
    data[threadIdx.x] = 3 * data[threadIdx.x] + salt;
    __syncthreads();
  }
}

}  // namespace

Run fused_by_hand(unsigned steps, unsigned block, Datasets data) {
  Chains chains{};
  if (data.size() > std::size(chains.data)) throw std::invalid_argument("too many datasets to fuse by hand");
  std::copy(data.begin(), data.end(), chains.data);
  return [=, blocks = static_cast<unsigned>(data.size()), stream = make_streams(1).front()] {
    tiny_in_a_loop<<<blocks, block, 0, stream.get()>>>(chains, steps);
    check(cudaStreamSynchronize(stream.get()));
  };
}
