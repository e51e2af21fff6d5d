#include <cuda/experimental/stf.cuh>
#include <memory>

#include "launch.cuh"

namespace stf = cuda::experimental::stf;

namespace {

struct Flow {
  stf::stream_ctx context;
  std::vector<stf::logical_data<stf::slice<unsigned>>> data;

  ~Flow() {
    data.clear();
    context.finalize();
  }
};

}  // namespace

Run with_cudastf(const Workload& workload, Datasets data) {
  const auto flow = std::make_shared<Flow>();
  for (unsigned* dataset : data) {
    flow->data.push_back(flow->context.logical_data(stf::make_slice(dataset, workload.elements),
                                                    stf::data_place::current_device()));
  }
  return [flow, jobs = workload.jobs] {
    for (const Job& job : jobs) {
      flow->context.task(flow->data[job.dataset].rw())->*[&](cudaStream_t stream, auto slice) {
        launch(job, slice.data_handle(), stream);
      };
    }
    check(cudaStreamSynchronize(flow->context.fence()));
  };
}
