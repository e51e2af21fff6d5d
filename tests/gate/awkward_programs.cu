// Usage: awkward_programs NAME. Each has loops that the gate would like to rearrange, and something in the
// way. What it prints must be the same with and without the gate.

#include <cooperative_groups.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int size = 256;
constexpr int rounds = 400;

void check(cudaError_t status) {
  if (status != cudaSuccess) std::printf("%s\n", cudaGetErrorName(status)), std::exit(1);
}

__constant__ unsigned factor;
__device__ unsigned total;

__device__ int place() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void bump(unsigned* to, unsigned n) { to[place()] = to[place()] * 3 + n; }
__global__ void mix(unsigned* to, const unsigned* from) {
  to[place()] = to[place()] * 5 + from[(place() + 1) % size];
}
__global__ void scale(unsigned* to) { to[place()] = to[place()] * factor + 1; }
__global__ void add_to_total(const unsigned* from) { total = total * 7 + *from; }
__global__ void take_total(unsigned* to) { *to += total; }
__global__ void from_one(unsigned* before) { before[1 + place()] += 9; }
__global__ void from_the_end(unsigned* end) { end[-1 - place()] *= 7; }
__global__ void through(unsigned** table) { (*table)[place()] ^= 0x55; }
__global__ void say(unsigned n) { printf("%u ", n); }
__global__ void set_flag(volatile unsigned* flag, unsigned n) { *flag = n; }
__global__ void await_flag(volatile unsigned* flag, unsigned n) {
  while (*flag != n) {
  }
}
__global__ void together(unsigned* to) {
  const unsigned next = to[(place() + 32) % size];
  cooperative_groups::this_grid().sync();
  to[place()] += next;
}
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
__cluster_dims__(2)
#endif
    __global__ void clustered(unsigned* to) {
  to[place()] += 2;
}

unsigned* array() {
  unsigned* made = nullptr;
  check(cudaMalloc(&made, size * sizeof(unsigned)));
  check(cudaMemset(made, 1, size * sizeof(unsigned)));
  check(cudaDeviceSynchronize());
  return made;
}

cudaStream_t stream(int priority = 0) {
  cudaStream_t made = nullptr;
  check(cudaStreamCreateWithPriority(&made, cudaStreamNonBlocking, priority));
  return made;
}

void print(const unsigned* from) {
  std::vector<unsigned> host(size);
  check(cudaDeviceSynchronize());
  check(cudaMemcpy(host.data(), from, size * sizeof(unsigned), cudaMemcpyDefault));
  unsigned digest = 0;
  for (const unsigned word : host) digest = digest * 1000003 + word;
  std::printf("%x\n", digest);
}

struct Arrays {
  unsigned* a = array();
  unsigned* b = array();
  unsigned* c = array();

  void churn(cudaStream_t on = nullptr, int turns = 20) const {
    for (int turn = 0; turn < turns; ++turn) {
      bump<<<1, size, 0, on>>>(a, turn);
      bump<<<1, size, 0, on>>>(b, turn);
      mix<<<1, size, 0, on>>>(c, turn % 2 == 0 ? a : b);
    }
  }
  // The pauses let kernels be rewritten meanwhile.
  void loop(const std::function<void(unsigned)>& then, cudaStream_t on = nullptr) const {
    for (unsigned round = 1; round <= rounds; ++round) {
      churn(on);
      then(round);
      if (round % 40 == 0) usleep(100'000);
    }
    for (const unsigned* each : {a, b, c}) print(each);
  }
};

volatile unsigned* mapped_flag() {
  unsigned* flag = nullptr;
  check(cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocMapped));
  *flag = 0;
  return flag;
}

void polling() {
  volatile unsigned* flag = mapped_flag();
  Arrays().loop([&](unsigned round) {
    set_flag<<<1, 1>>>(flag, round);
    while (*flag != round) {
    }
  });
}

// Loading a kernel would wait for the one that spins, so each is launched once beforehand.
void spinning() {
  const Arrays x;
  unsigned* flag = array();
  const cudaStream_t waiter = stream();
  const cudaStream_t setter = stream();
  x.churn();
  set_flag<<<1, 1>>>(flag, 0);
  check(cudaDeviceSynchronize());
  x.loop(
      [&](unsigned round) {
        await_flag<<<1, 1, 0, waiter>>>(flag, round);
        x.churn(setter, 30 + round / 20);
        set_flag<<<1, 1, 0, setter>>>(flag, round);
        check(cudaStreamSynchronize(waiter));
      },
      setter);
}

void held_by_the_host() {
  const Arrays x;
  volatile unsigned* flag = mapped_flag();
  x.loop([&](unsigned round) {
    await_flag<<<1, 1>>>(flag, round);
    x.churn(nullptr, 100);
    cudaStreamQuery(nullptr);
    *flag = round;
    check(cudaDeviceSynchronize());
  });
}

void bad_launches() {
  const Arrays x;
  int failures = 0;
  x.loop([&](unsigned round) {
    bump<<<round % 2, round % 2 == 0 ? size : 2048>>>(x.a, 1);
    failures += cudaGetLastError() != cudaSuccess;
  });
  std::printf("%d failed\n", failures);
  bump<<<1, size>>>(nullptr, 1);
  std::printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}

void variables() {
  const Arrays x;
  x.loop([&](unsigned round) {
    check(cudaMemcpyToSymbolAsync(factor, &round, sizeof round));
    for (unsigned* each : {x.a, x.b, x.a, x.b}) scale<<<1, size>>>(each);
    add_to_total<<<1, 1>>>(x.a);
    take_total<<<1, 1>>>(x.b);
  });
}

void hidden_addresses() {
  const Arrays x;
  auto* table = reinterpret_cast<unsigned**>(array());
  check(cudaMemcpy(table, &x.a, sizeof x.a, cudaMemcpyDefault));
  x.loop([&](unsigned) {
    from_one<<<1, size>>>(x.b - 1);
    for (unsigned* each : {x.a, x.b, x.c}) from_the_end<<<1, size>>>(each + size);
    through<<<1, size>>>(table);
    check(cudaMemset(x.c + 8, 3, 16));
    check(cudaMemcpy(x.a + 4, x.c + 2, 64, cudaMemcpyDeviceToDevice));
  });
}

void printing() {
  Arrays().loop([](unsigned round) {
    for (unsigned each = 0; each < 3; ++each) say<<<1, 1>>>(3 * round + each);
  });
}

void events() {
  const Arrays x;
  const cudaStream_t low = stream();
  const cudaStream_t high = stream(-1);
  cudaEvent_t start = nullptr;
  cudaEvent_t end = nullptr;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  x.loop(
      [&](unsigned) {
        check(cudaEventRecord(start, low));
        check(cudaStreamWaitEvent(high, start));
        x.churn(high);
        check(cudaEventRecord(end, high));
        float milliseconds = 0;
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&milliseconds, start, end));
        if (milliseconds <= 0) std::printf("no time\n");
      },
      low);
}

void own_graphs() {
  const Arrays x;
  const cudaStream_t own = stream();
  cudaGraphExec_t executable = nullptr;
  x.loop(
      [&](unsigned round) {
        if (round % 100 == 1) {
          cudaGraph_t graph = nullptr;
          check(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
          x.churn(own, 40);
          check(cudaStreamEndCapture(own, &graph));
          std::size_t nodes = 0;
          check(cudaGraphGetNodes(graph, nullptr, &nodes));
          std::printf("%zu nodes\n", nodes);
          check(cudaGraphInstantiate(&executable, graph));
        }
        check(cudaGraphLaunch(executable, own));
      },
      own);
}

void special_launches() {
  Arrays x;
  x.loop([&](unsigned round) {
    void* arguments[] = {&x.c};
    check(cudaLaunchCooperativeKernel(together, size / 32, 32, arguments));
    clustered<<<2, size / 2>>>(x.a);
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 1, 1};
    const cudaLaunchConfig_t config{2 + round % 3, 32, 0, nullptr, &cluster, 1};
    std::printf("%s\n", cudaGetErrorName(cudaLaunchKernelEx(&config, bump, x.b, round)));
  });
}

void managed() {
  Arrays x;
  check(cudaMallocManaged(&x.b, size * sizeof(unsigned)));
  x.loop([&](unsigned round) {
    check(cudaDeviceSynchronize());
    x.b[round % size] += round;
  });
}

void downloading() {
  const Arrays x;
  unsigned* pinned = nullptr;
  check(cudaMallocHost(&pinned, size * sizeof(unsigned)));
  x.loop([&](unsigned round) {
    unsigned own[size] = {};
    unsigned* to = round % 2 == 0 ? own : pinned;
    const std::size_t bytes = 1 + round * 37 % 1000;
    const char* from = reinterpret_cast<const char*>(x.c) + round % 5;
    check(round % 4 == 0
              ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost)
              : cudaMemcpy(to, from, bytes, round % 3 == 0 ? cudaMemcpyDefault : cudaMemcpyDeviceToHost));
    std::printf("%x %x %x\n", to[0], to[bytes / 4], to[bytes / 4 + 1]);
  });
}

void reallocating() {
  Arrays x;
  x.loop([&](unsigned round) {
    unsigned* temporary = nullptr;
    const std::size_t bytes = (1 + round % 3) * size * sizeof(unsigned);
    check(round % 2 == 0 ? cudaMalloc(&temporary, bytes) : cudaMallocAsync(&temporary, bytes, nullptr));
    check(cudaMemcpyAsync(temporary, x.c, size * sizeof(unsigned), cudaMemcpyDeviceToDevice));
    mix<<<1, size>>>(x.a, temporary);
    check(round % 2 == 0 ? cudaFree(temporary) : cudaFreeAsync(temporary, nullptr));
  });
}

void resetting() {
  for (int life = 0; life < 2; ++life) {
    Arrays().loop([](unsigned) {});
    check(cudaDeviceReset());
  }
}

void threads() {
  const std::vector<Arrays> all(4);
  {
    std::vector<std::jthread> running;
    for (const Arrays& x : all) {
      running.emplace_back([&x] {
        for (int round = 0; round < rounds; ++round) {
          x.churn(cudaStreamPerThread);
          if (round % 7 == 0) check(cudaStreamSynchronize(cudaStreamPerThread));
        }
      });
    }
  }
  for (const Arrays& x : all) print(x.c);
}

// The child takes its turn after an event that the two share.
void shared_with_a_child() {
  struct Handles {
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
  } handles{};
  int ends[2];
  cudaEvent_t done = nullptr;
  if (pipe(ends) != 0) std::exit(1);
  if (fork() == 0) {
    void* memory = nullptr;
    if (read(ends[0], &handles, sizeof handles) != sizeof handles) std::exit(1);
    check(cudaIpcOpenMemHandle(&memory, handles.memory, cudaIpcMemLazyEnablePeerAccess));
    check(cudaIpcOpenEventHandle(&done, handles.event));
    check(cudaStreamWaitEvent(nullptr, done));
    Arrays{.c = static_cast<unsigned*>(memory)}.loop([](unsigned) {});
    return;
  }
  const Arrays x;
  check(cudaEventCreate(&done, cudaEventInterprocess | cudaEventDisableTiming));
  check(cudaIpcGetMemHandle(&handles.memory, x.c));
  check(cudaIpcGetEventHandle(&handles.event, done));
  x.churn(nullptr, 5000);
  check(cudaEventRecord(done));
  if (write(ends[1], &handles, sizeof handles) != sizeof handles) std::exit(1);
  wait(nullptr);
  print(x.c);
}

}  // namespace

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> programs{{"polling", polling},
                                                   {"spinning", spinning},
                                                   {"held_by_the_host", held_by_the_host},
                                                   {"bad_launches", bad_launches},
                                                   {"variables", variables},
                                                   {"hidden_addresses", hidden_addresses},
                                                   {"printing", printing},
                                                   {"events", events},
                                                   {"own_graphs", own_graphs},
                                                   {"special_launches", special_launches},
                                                   {"managed", managed},
                                                   {"downloading", downloading},
                                                   {"reallocating", reallocating},
                                                   {"resetting", resetting},
                                                   {"threads", threads},
                                                   {"shared_with_a_child", shared_with_a_child}};
  programs.at(arguments[1])();
}
