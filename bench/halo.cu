// How much of an exchange is hidden behind an interior kernel that takes twice as long, in one step and in a
// loop of them. One rank sends real messages to itself, across a periodic boundary. Exits with 1 if a target
// is missed, and with 2 if an answer is wrong.

#include <abreast/abreast.hpp>
#include <abreast/halo.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <numeric>
#include <optional>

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

__global__ void gather(double* buffer, const double* x, const std::int64_t* nodes) {
  buffer[blockIdx.x * block + threadIdx.x] = x[nodes[blockIdx.x * block + threadIdx.x]];
}

struct Interior {
  unsigned blocks = 0;
  int rounds = 0;
  bool is_first = false;  // else it is launched after the exchange has been started
};

std::vector<std::int64_t> numbers(std::int64_t first, std::size_t count) {
  std::vector<std::int64_t> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

std::vector<std::int64_t> reversed(std::vector<std::int64_t> all) {
  std::ranges::reverse(all);
  return all;
}

// The first half of x is owned, and the second has its ghosts in reverse, so that packing takes a kernel.
// Times are for one step. With no interior, a step is the exchange alone.
class Scene {
 public:
  Scene(std::size_t ghosts, int steps) : ghosts_(ghosts), steps_(steps) {
    cudaStreamCreateWithFlags(&main_, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&plain_, cudaStreamNonBlocking);
    cudaStreamCreateWithPriority(&first_, cudaStreamNonBlocking, -100);
    cudaEventCreateWithFlags(&event_, cudaEventDisableTiming);
  }

  double kernels_alone(Interior work) {
    return median_us(false, work, main_, [&] {
      interior<<<work.blocks, block, 0, main_>>>(owned_.data(), work.rounds);
      edge<<<grid_, block, 0, main_>>>(owned_.data(), ghost_part_.data());
    });
  }

  double by_hand(bool has_priority, Interior work) {
    cudaStream_t side = has_priority ? first_ : plain_;
    const int count = static_cast<int>(ghosts_);
    const auto launch_interior = [&] {
      interior<<<work.blocks, block, 0, main_>>>(owned_.data(), work.rounds);
    };
    return median_us(true, work, work.blocks != 0 ? main_ : side, [&] {
      if (work.is_first) launch_interior();
      gather<<<grid_, block, 0, side>>>(packed_.data(), x_.data(), sent_.data());
      cudaMemcpyAsync(out_.data(), packed_.data(), packed_.bytes(), cudaMemcpyDefault, side);
      if (work.blocks != 0 && !work.is_first) launch_interior();
      MPI_Request requests[2];
      MPI_Irecv(in_.data(), count, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[0]);
      cudaStreamSynchronize(side);
      MPI_Isend(out_.data(), count, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[1]);
      MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      cudaMemcpyAsync(ghost_part_.data(), in_.data(), in_.bytes(), cudaMemcpyDefault, side);
      if (work.blocks == 0) return;
      order(side, main_);
      edge<<<grid_, block, 0, main_>>>(owned_.data(), ghost_part_.data());
      order(main_, side);
    });
  }

  double with_abreast(int reserved, Interior work) {
    std::optional<ab::Reservation> reservation;
    if (reserved != 0) reservation = ab::reserve(reserved);
    if (reservation && reservation->sms() == 0) throw std::runtime_error("No SMs were reserved.");
    return median_us(true, work, nullptr, [&] {
      if (work.is_first) interior_[{work.blocks, block}](owned_, work.rounds);
      halo_.update(x_);
      if (work.blocks == 0) return;
      if (!work.is_first) interior_[{work.blocks, block}](owned_, work.rounds);
      edge_[{grid_, block}](owned_, ghost_part_);
    });
  }

 private:
  void order(cudaStream_t first, cudaStream_t second) {
    cudaEventRecord(event_, first);
    cudaStreamWaitEvent(second, event_);
  }

  // An exchange alone is waited for, or the next would overlap it.
  double median_us(bool exchanges, Interior work, cudaStream_t last, const std::function<void()>& step) {
    constexpr int warm_up = 2;
    const int runs = steps_ == 1 ? 21 : 5;
    const auto wait = [&] { last != nullptr ? static_cast<void>(cudaStreamSynchronize(last)) : ab::wait(); };
    std::vector<double> start(ghosts_);
    std::iota(start.begin(), start.end(), 1);
    std::vector<double> expected(start.rbegin(), start.rend());
    for (double& value : expected) value = !exchanges ? 0 : work.blocks != 0 ? value + steps_ - 1 : value;

    std::vector<double> times;
    for (int run = 0; run < warm_up + runs; ++run) {
      ab::copy(owned_, start);
      ab::zero(ghost_part_);
      ab::wait();
      const auto began = std::chrono::steady_clock::now();
      for (int each = 1; each <= steps_; ++each) {
        step();
        if (each == steps_ || work.blocks == 0) wait();
      }
      const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - began;
      if (run >= warm_up) times.push_back(time.count() / steps_);
      if (cudaGetLastError() != cudaSuccess || ghost_part_.to_vector() != expected)
        throw std::runtime_error("The ghosts are wrong.");
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  std::size_t ghosts_;
  int steps_;
  unsigned grid_ = static_cast<unsigned>(ghosts_ / block);
  ab::Array<double> x_ = ab::zeros<double>(2 * ghosts_);
  ab::Array<double> owned_ = x_.slice(0, ghosts_);
  ab::Array<double> ghost_part_ = x_.slice(ghosts_, 2 * ghosts_);
  ab::Halo halo_{MPI_COMM_SELF, {{0, reversed(numbers(0, ghosts_))}}, {{0, numbers(ghosts_, ghosts_)}}};
  ab::Kernel interior_ = ab::kernel(interior);
  ab::Kernel edge_ = ab::kernel(edge);
  ab::Array<std::int64_t> sent_ = ab::array(reversed(numbers(0, ghosts_)));
  ab::Array<double> packed_ = ab::empty<double>(ghosts_);
  ab::Array<double> out_ = ab::pinned<double>(ghosts_);
  ab::Array<double> in_ = ab::pinned<double>(ghosts_);
  cudaStream_t main_ = nullptr;
  cudaStream_t plain_ = nullptr;
  cudaStream_t first_ = nullptr;
  cudaEvent_t event_ = nullptr;
};

// Short blocks keep their length and grow in number. Long ones are two waves.
Interior lasting(Scene& scene, double microseconds, bool has_long_blocks) {
  const unsigned wave = 8 * ab::device_info().sms;
  Interior work{2 * wave, 500};
  for (int step = 0; step < 4; ++step) {
    const double factor = microseconds / scene.kernels_alone(work);
    if (has_long_blocks) work.rounds = std::max(1, static_cast<int>(work.rounds * factor));
    if (!has_long_blocks) work.blocks = std::max(1U, static_cast<unsigned>(work.blocks * factor));
  }
  return work;
}

// Each way's hidden part is of its own exchange, timed alone and with no reservation.
bool print_rows(std::size_t ghosts, int steps) {
  Scene scene(ghosts, steps);
  const double theirs = scene.by_hand(true, {});
  const double ours = scene.with_abreast(0, {});
  bool met = true;
  for (const bool has_long_blocks : {false, true}) {
    const Interior work = lasting(scene, 2 * ours, has_long_blocks);
    const double alone = scene.kernels_alone(work);
    const auto print = [&](const char* how, double exchange, const std::function<double(Interior)>& time) {
      std::printf("| %zu KiB | %d | %s | %s | %.0f | %.0f |", ghosts / 128, steps,
                  has_long_blocks ? "long" : "short", how, exchange, alone);
      double most = 0;
      for (const bool is_first : {false, true}) {
        const double together = time({work.blocks, work.rounds, is_first});
        const double hidden = (exchange + alone - together) / exchange;
        std::printf(" %.0f | %.0f%% |", together, 100 * hidden);
        most = std::max(most, hidden);
      }
      std::puts("");
      return most;
    };
    print("two plain streams", theirs, [&](Interior each) { return scene.by_hand(false, each); });
    print("a priority stream", theirs, [&](Interior each) { return scene.by_hand(true, each); });
    const double urgent = print("abreast", ours, [&](Interior each) { return scene.with_abreast(0, each); });
    const double reserved =
        print("abreast, 2 SMs reserved", ours, [&](Interior each) { return scene.with_abreast(2, each); });
    met = std::max(urgent, reserved) >= 0.9 && met;
  }
  std::printf("| %zu KiB | %d | | at least 90%% hidden | | | | | | %s |\n", ghosts / 128, steps,
              met ? "met" : "MISSED");
  return met;
}

}  // namespace

// Other messages' sizes may be given, in KiB that are multiples of 2.
int main(int count, char** arguments) {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
  int status = 0;
  try {
    std::puts(
        "| message | steps | blocks | how | exchange, us | kernels | exchange first | hidden | interior "
        "first | hidden |");
    std::puts("|--:|--:|---|---|--:|--:|--:|--:|--:|--:|");
    std::vector<std::string> sizes{"64", "1024", "8192"};
    if (count > 1) sizes.assign(arguments + 1, arguments + count);
    for (const std::string& kibibytes : sizes) {
      for (const int steps : {1, 10}) status = print_rows(128 * std::stoul(kibibytes), steps) ? status : 1;
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 2;
  }
  MPI_Finalize();
  return status;
}
