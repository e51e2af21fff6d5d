// Kernels that nvcc built, and other libraries beside abreast.

#ifdef ABREAST_HAS_CUBLAS
#include <cublas_v2.h>
#endif

#include "cuda/linked_fatbins.hpp"
#include "embedded/with_host_code.hpp"
#include "ptx/fatbin_index.hpp"
#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

enum class Sign : short { plus = 1, minus = -1 };

struct Affine {
  float scale;
  float offset;
};

__device__ int tally;

template <class T>
__global__ void scale(T* data, const T* factors, Sign sign) {
  data[threadIdx.x] *= static_cast<int>(sign) * factors[threadIdx.x];
}

__global__ void apply(char skip, Affine map, float* data) {
  data[threadIdx.x] = map.scale * data[threadIdx.x] + map.offset + skip;
}

__global__ void count() { ++tally; }

__constant__ int weight;

extern "C" __global__ void add_weight(int* data) { *data += weight; }

__global__ void slow_increment(int* data) {
  const int before = *data;
  for (int nap = 0; nap < 20; ++nap) __nanosleep(1'000'000);
  *data = before + 1;
}

class Nvcc : public RuntimeTest {};
INSTANTIATE_TEST_SUITE_P(On, Nvcc, ::testing::Values("cuda"), device_name);

TEST(NvccOnTheCpuDevice, IsRefusedWithTheFix) {
  EXPECT_THAT(message_of<ArgumentError>([] { Runtime("cpu").kernel(count); }),
              HasSubstr("abreast_embed_kernels"));
}

TEST(NvccsFatbins, AreFoundInThisProgram) {
  using detail::ptx::FatbinIndex;
  const FatbinIndex index(detail::cuda::fatbins_beside(reinterpret_cast<const void*>(add_weight)));
  EXPECT_THAT(std::get<FatbinIndex::Found>(index.find("add_weight", {90, 90})).ptx,
              HasSubstr(".entry add_weight("));
  EXPECT_EQ(std::get<FatbinIndex::Missing>(index.find("add_weight", {80, 80})), FatbinIndex::Missing::no_ptx);
}

TEST_P(Nvcc, AFunctionIsBatchedAndSeesTheProgramsConstants) {
  const auto data = zeroed(8, 1);
  for (const int value : {3, 4}) {
    ASSERT_EQ(cudaMemcpyToSymbol(weight, &value, sizeof value), cudaSuccess);
    const Concurrent scope;
    for (const auto& each : data) runtime().kernel(add_weight)[{1, 1}](each);
  }
  EXPECT_THAT(data.back().to_vector(), ElementsAre(7));
  EXPECT_EQ(ran().batched_launches, 16);
}

TEST_P(Nvcc, LaunchesThatWriteAVariableRunInTurn) {
  const Kernel counter = runtime().kernel(count);
  const int none = 0;
  ASSERT_EQ(cudaMemcpyToSymbol(tally, &none, sizeof none), cudaSuccess);
  {
    const Concurrent scope;
    for (int launch = 0; launch < 50; ++launch) counter[{1, 1}]();
  }
  int total = 0;
  ASSERT_EQ(cudaMemcpyFromSymbol(&total, tally, sizeof total), cudaSuccess);
  EXPECT_EQ(total, 50);
}

TEST_P(Nvcc, FunctionsAndTemplatesLaunchWithCheckedArguments) {
  const Kernel scale_floats = runtime().kernel(scale<float>);
  const auto data = runtime().array<float>({1, 2});
  const auto factors = runtime().array<float>({3, 4});
  scale_floats[{1, 2}](data, factors, Sign::minus);
  const Plan plan = record([&] { runtime().kernel(apply)[{1, 2}](1, Affine{2, 0.5F}, data); });
  plan.run();
  EXPECT_THAT(data.to_vector(), ElementsAre(-4.5F, -14.5F));
  EXPECT_THAT(scale_floats.name(), HasSubstr("scale<float>"));
  EXPECT_EQ(scale_floats.why_not_batched(), "");
  EXPECT_THAT(
      message_of<ArgumentError>([&] { runtime().kernel(scale<double>)[{1, 2}](data, factors, Sign::plus); }),
      HasSubstr("argument 1 is a float32 array, but the kernel takes double*"));
  EXPECT_THAT(message_of<ArgumentError>([&] { runtime().kernel(+[](int) {}); }),
              HasSubstr("does not know this function"));
}

TEST_P(Nvcc, AVariableIsDeclaredByItsAddress) {
  void* address = nullptr;
  ASSERT_EQ(cudaGetSymbolAddress(&address, tally), cudaSuccess);
  const auto variable = runtime().asarray(static_cast<int*>(address), 1);
  zero(variable);
  for (int launch = 0; launch < 50; ++launch) runtime().kernel(count)[{.writes = {variable}}]();
  EXPECT_THAT(variable.to_vector(), ElementsAre(50));
}

TEST_P(Nvcc, AFileWithHostCodeIsEmbeddedAsPtxAndBatched) {
  const Kernel axpy = runtime().kernel(embedded::with_host_code(), "axpy<float>");
  const auto x = runtime().array<float>({1, 2});
  const auto y = runtime().zeros<float>(4);
  runtime().wait();
  {
    const Concurrent scope;
    axpy[{1, 2}](2, x, y.slice(0, 2));
    axpy[{1, 2}](3, x, y.slice(2, 4));
  }
  EXPECT_THAT(y.to_vector(), ElementsAre(2, 4, 3, 6));
  EXPECT_EQ(ran().batches, 1);
}

TEST_P(Nvcc, CudaMallocMemoryIsOrderedWithTheDefaultStream) {
  int* data = nullptr;
  ASSERT_EQ(cudaMalloc(&data, sizeof(int)), cudaSuccess);
  cudaMemset(data, 0, sizeof(int));
  const Kernel increment = runtime().kernel(slow_increment);
  slow_increment<<<1, 1>>>(data);
  increment[{1, 1}](data);
  slow_increment<<<1, 1>>>(data);
  {
    const Concurrent scope;
    increment[{1, 1}](data);
    increment[{1, 1}](data);
  }
  int result = 0;
  cudaMemcpy(&result, data, sizeof result, cudaMemcpyDeviceToHost);
  EXPECT_EQ(result, 5);
  EXPECT_EQ(cudaFree(data), cudaSuccess);
}

TEST_P(Nvcc, ACaptureThatAllocatesOrWaitsIsRefused) {
  const auto capture = [&](auto queue) { record([&] { runtime().task(queue, {.capture = true}); }); };
  const auto allocates = [](Stream stream) {
    void* memory = nullptr;
    cudaMallocAsync(&memory, 256, stream);
    cudaFreeAsync(memory, stream);
  };
  EXPECT_THAT(message_of<ArgumentError>([&] { capture(allocates); }), HasSubstr("allocates"));
  EXPECT_THAT(message_of<DeviceError>([&] { capture([](Stream stream) { cudaStreamSynchronize(stream); }); }),
              HasSubstr("must not wait"));
  cudaGetLastError();
  EXPECT_THAT(zeroed(1)[0].to_vector(), Each(0));
}

#ifdef ABREAST_HAS_CUBLAS
TEST_P(Nvcc, CublasRunsInAStreamCallbackAndInAPlan) {
  cublasHandle_t handle = nullptr;
  ASSERT_EQ(cublasCreate(&handle), CUBLAS_STATUS_SUCCESS);
  const auto x = runtime().array<float>({1, 2});
  const auto y = runtime().zeros<float>(2);
  const auto step = [&] {
    runtime().kernel(apply)[{1, 2}](0, Affine{2, 0}, y);
    const auto add_x = [&](Stream stream) {
      const float one = 1;
      cublasSetStream(handle, stream);
      cublasSaxpy(handle, 2, &one, x.data(), 1, y.data(), 1);
    };
    runtime().task(add_x, {.reads = {x}, .writes = {y}, .capture = true});
  };
  step();
  const Plan plan = record(step);
  plan.run();
  plan.run();
  EXPECT_THAT(y.to_vector(), ElementsAre(7, 14));
  EXPECT_EQ(ran().replays, 2);
  cublasDestroy(handle);
}
#endif

}  // namespace
}  // namespace abreast::testing
