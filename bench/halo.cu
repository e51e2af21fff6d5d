// An exchange alone, and a step that hides one behind an interior kernel of twice its length, beside NCCL
// written by hand. One rank sends real messages to itself, across a periodic boundary, so no network is
// measured. Exits with 1 if a target is missed, and with 2 if an answer is wrong.

#include <nccl.h>

#include <abreast/abreast.hpp>
#include <abreast/halo.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <numeric>
#include <sstream>

namespace ab = abreast;

namespace {

constexpr int block = 256;

// Its blocks all take `rounds`, and none of them writes.
__global__ void interior(const double* owned, int rounds) {
  float x = owned[threadIdx.x];
  for (int round = 0; round < rounds; ++round) x = x * 0.999F + 1;
  if (x == -1) __trap();
}

// It ends a step, and the next one needs what it writes.
__global__ void edge(double* owned, const double* ghosts) {
  const unsigned ghost = blockIdx.x * block + threadIdx.x;
  owned[gridDim.x * block - 1 - ghost] = ghosts[ghost] + 1;
}

__global__ void gather(double* buffer, const double* x, const std::int64_t* nodes, unsigned count) {
  for (unsigned i = blockIdx.x * block + threadIdx.x; i < count; i += gridDim.x * block)
    buffer[i] = x[nodes[i]];
}

// With no blocks, a step is the exchange alone.
struct Interior {
  unsigned blocks = 0;
  int rounds = 0;
  bool is_first = false;  // else it is launched after the exchange has been started
};

// Makes some steps, and waits.
using Way = std::function<void()>;

std::vector<std::int64_t> numbers(std::int64_t first, std::size_t count, bool is_reversed) {
  std::vector<std::int64_t> all(count);
  std::iota(all.begin(), all.end(), first);
  if (is_reversed) std::ranges::reverse(all);
  return all;
}

// The first half of x is owned, and the second has its ghosts in reverse, so that packing takes a kernel.
class Scene {
 public:
  Scene(ncclComm_t nccl, std::size_t ghosts) : nccl_(nccl), ghosts_(ghosts) {
    cudaStreamCreateWithFlags(&main_, cudaStreamNonBlocking);
    cudaStreamCreateWithPriority(&first_, cudaStreamNonBlocking, -100);
    cudaEventCreateWithFlags(&event_, cudaEventDisableTiming);
  }

  Way kernels_alone(Interior work, int steps) {
    return [=, this] {
      for (int step = 0; step < steps; ++step) {
        interior<<<work.blocks, block, 0, main_>>>(owned_.data(), work.rounds);
        edge<<<grid_, block, 0, main_>>>(owned_.data(), ghost_part_.data());
      }
      cudaStreamSynchronize(main_);
    };
  }

  Way by_hand(Interior work, int steps) {
    return [=, this] {
      for (int step = 0; step < steps; ++step) queue_by_hand(work, step != 0);
      cudaStreamSynchronize(work.blocks != 0 ? main_ : first_);
    };
  }

  Way captured_by_hand(Interior work, int steps) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(main_, cudaStreamCaptureModeRelaxed);
    queue_by_hand(work, true);
    if (work.blocks == 0) order(first_, main_);
    cudaStreamEndCapture(main_, &graph);
    cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagUseNodePriority);
    return [=, this] {
      for (int step = 0; step < steps; ++step) cudaGraphLaunch(executable, main_);
      cudaStreamSynchronize(main_);
    };
  }

  Way planned(Interior work, int steps, bool is_staged = false) {
    const ab::Plan plan = ab::record([&] { submit(work, is_staged ? staged_ : halo_); });
    const std::string text = (std::ostringstream() << plan).str();
    if (!is_staged && text.find("graph of") != text.rfind("graph of"))
      throw std::runtime_error("The step is not one graph.");
    return [=] { plan.repeat(steps).wait(); };
  }

  Way unplanned(Interior work, int steps) {
    return [=, this] {
      for (int step = 0; step < steps; ++step) submit(work, halo_);
      ab::wait();
    };
  }

  // The ways take turns, so that a change of the GPU's clock meets them all.
  static std::vector<double> median_us(const std::vector<Way>& ways, int steps) {
    constexpr int rounds = 9;
    constexpr int warm_up = 2;
    constexpr int runs = 5;
    std::vector<std::vector<double>> times(ways.size());
    for (std::size_t turn = 0; turn < rounds * ways.size(); ++turn) {
      for (int run = 0; run < warm_up + runs; ++run) {
        const auto began = std::chrono::steady_clock::now();
        ways[turn % ways.size()]();
        const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - began;
        if (run >= warm_up) times[turn % ways.size()].push_back(time.count() / steps);
      }
    }
    std::vector<double> medians;
    for (std::vector<double>& each : times) std::ranges::sort(each), medians.push_back(each[each.size() / 2]);
    return medians;
  }

  std::vector<double> checked_us(const std::vector<Way>& ways, int steps) {
    std::vector<double> start(ghosts_);
    std::iota(start.begin(), start.end(), 1);
    std::vector<double> expected(start.rbegin(), start.rend());
    for (double& value : expected) value += steps - 1;
    std::vector<double> medians = median_us(ways, steps);
    for (const Way& way : ways) {
      ab::copy(owned_, start);
      ab::zero(ghost_part_);
      ab::wait();
      way();
      if (cudaGetLastError() != cudaSuccess || ghost_part_.to_vector() != expected)
        throw std::runtime_error("The ghosts are wrong.");
    }
    return medians;
  }

 private:
  void order(cudaStream_t first, cudaStream_t second) {
    cudaEventRecord(event_, first);
    cudaStreamWaitEvent(second, event_);
  }

  // NCCL receives straight into the ghosts.
  void queue_by_hand(Interior work, bool follows_a_step) {
    const auto launch_interior = [&] {
      interior<<<work.blocks, block, 0, main_>>>(owned_.data(), work.rounds);
    };
    if (follows_a_step) order(main_, first_);
    if (work.is_first) launch_interior();
    gather<<<std::min(grid_, 4 * ab::device_info().sms), block, 0, first_>>>(packed_.data(), x_.data(),
                                                                             sent_.data(), ghosts_);
    ncclGroupStart();
    ncclSend(packed_.data(), ghosts_, ncclDouble, 0, nccl_, first_);
    ncclRecv(ghost_part_.data(), ghosts_, ncclDouble, 0, nccl_, first_);
    ncclGroupEnd();
    if (work.blocks == 0) return;
    if (!work.is_first) launch_interior();
    order(first_, main_);
    edge<<<grid_, block, 0, main_>>>(owned_.data(), ghost_part_.data());
  }

  void submit(Interior work, const ab::Halo& halo) {
    if (work.is_first) interior_[{work.blocks, block}](owned_, work.rounds);
    halo.update(x_);
    if (work.blocks == 0) return;
    if (!work.is_first) interior_[{work.blocks, block}](owned_, work.rounds);
    edge_[{grid_, block}](owned_, ghost_part_);
  }

  ab::Halo halo_over(ab::HaloTransport transport) const {
    return {MPI_COMM_SELF,
            {{0, numbers(0, ghosts_, true)}},
            {{0, numbers(ghosts_, ghosts_, false)}},
            {.transport = transport}};
  }

  ncclComm_t nccl_;
  std::size_t ghosts_;
  unsigned grid_ = static_cast<unsigned>(ghosts_ / block);
  ab::Array<double> x_ = ab::zeros<double>(2 * ghosts_);
  ab::Array<double> owned_ = x_.slice(0, ghosts_);
  ab::Array<double> ghost_part_ = x_.slice(ghosts_, 2 * ghosts_);
  ab::Halo halo_ = halo_over(ab::HaloTransport::nccl);
  ab::Halo staged_ = halo_over(ab::HaloTransport::staged);
  ab::Kernel interior_ = ab::kernel(interior);
  ab::Kernel edge_ = ab::kernel(edge);
  ab::Array<std::int64_t> sent_ = ab::array(numbers(0, ghosts_, true));
  ab::Array<double> packed_ = ab::empty<double>(ghosts_);
  cudaStream_t main_ = nullptr;
  cudaStream_t first_ = nullptr;
  cudaEvent_t event_ = nullptr;
};

double kernels_us(Scene& scene, Interior work, int steps) {
  return Scene::median_us({scene.kernels_alone(work, steps)}, steps).front();
}

// Short blocks keep their length and grow in number. Long ones are two waves.
Interior lasting(Scene& scene, double microseconds, bool has_long_blocks) {
  const unsigned wave = 8 * ab::device_info().sms;
  Interior work{2 * wave, 500};
  for (int step = 0; step < 4; ++step) {
    const double factor = microseconds / kernels_us(scene, work, 10);
    if (has_long_blocks) work.rounds = std::max(1, static_cast<int>(work.rounds * factor));
    if (!has_long_blocks) work.blocks = std::max(1U, static_cast<unsigned>(work.blocks * factor));
  }
  return work;
}

bool print_row(const std::string& heading, const std::vector<double>& times, bool is_met) {
  std::printf("| %s |", heading.c_str());
  for (const double time : times) std::printf(" %.1f |", time);
  std::puts(is_met ? " met |" : " MISSED |");
  return is_met;
}

bool print_steps(Scene& scene, const std::string& size, double exchange_us) {
  bool all_met = true;
  for (const bool has_long_blocks : {false, true}) {
    Interior work = lasting(scene, 2 * exchange_us, has_long_blocks);
    for (const int steps : {1, 10}) {
      for (const bool is_first : {false, true}) {
        work.is_first = is_first;
        std::vector<double> us =
            scene.checked_us({scene.by_hand(work, steps), scene.captured_by_hand(work, steps),
                              scene.planned(work, steps), scene.unplanned(work, steps)},
                             steps);
        const bool is_met = us[2] <= us[0];
        us.insert(us.begin(), kernels_us(scene, work, steps));
        all_met &= print_row(size + (has_long_blocks ? " | long | " : " | short | ") + std::to_string(steps) +
                                 (is_first ? " | interior" : " | exchange"),
                             us, is_met);
      }
    }
  }
  return all_met;
}

bool print_tables() {
  struct Size {
    std::size_t kibibytes;
    double target_us;
  };
  constexpr std::array<Size, 3> sizes{{{64, 20}, {1024, 22}, {8192, 45}}};
  ncclComm_t nccl = nullptr;
  if (ncclCommInitAll(&nccl, 1, nullptr) != ncclSuccess) throw std::runtime_error("NCCL did not start.");
  bool all_met = true;
  std::vector<double> by_hand;
  std::puts(
      "| exchange alone, us | by hand | captured by hand | a plan | no plan | a plan, staged | target | |");
  std::puts("|--:|--:|--:|--:|--:|--:|--:|---|");
  for (const Size size : sizes) {
    Scene scene(nccl, 128 * size.kibibytes);
    std::vector<double> us =
        scene.checked_us({scene.by_hand({}, 1), scene.captured_by_hand({}, 1), scene.planned({}, 1),
                          scene.unplanned({}, 1), scene.planned({}, 1, true)},
                         1);
    by_hand.push_back(us.front());
    us.push_back(size.target_us);
    all_met &= print_row(std::to_string(size.kibibytes) + " KiB", us, us[2] <= size.target_us);
  }
  std::puts(
      "\n| step, us | blocks | steps | first | kernels alone | by hand | captured by hand | a plan | no plan "
      "| |");
  std::puts("|--:|---|--:|---|--:|--:|--:|--:|--:|---|");
  for (auto exchange_us = by_hand.begin(); const Size size : sizes) {
    Scene scene(nccl, 128 * size.kibibytes);
    all_met &= print_steps(scene, std::to_string(size.kibibytes) + " KiB", *exchange_us++);
  }
  return all_met;
}

}  // namespace

int main() {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
  int status = 0;
  try {
    status = print_tables() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 2;
  }
  MPI_Finalize();
  return status;
}
