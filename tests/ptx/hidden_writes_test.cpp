// Random kernels that hide their writes. The analysis is held against the bytes that really change.

#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <random>

#include "compile/compiler.hpp"
#include "support/test_runtime.hpp"

namespace abreast::testing {
namespace {

using detail::Use;

constexpr std::size_t arrays = 6;
constexpr int kernels = 40;

// Each gives the pointer {0} back, or in some of them {1}, by the kernel's `mode`. `zero` is 0.
constexpr std::array disguises{
    "({0})",
    "(mode & 1 ? {0} : {1})",
    "(int*)((Word){0} ^ zero)",
    "(int*)(((Word){0} >> (2 + zero)) * 4)",
    "(int*)(Word)((double)(Word){0} + zero)",
    "(int*)((char*){1} + zero + ((char*){0} - (char*){1}))",
    "halves((unsigned)((Word){0} >> 32), (unsigned)(Word){0})",
    "same({0})",
    "second(Pair{{{1}, {0}}})",
    "swapped(Pair{{{1}, {0}}}, mode).first",
    "in_turn({0}, {1}, mode)",
    "from_stack({0}, {1}, mode)",
    "from_shared({0})",
    "from_memory({0}, spare)",
    "from_variable({0})",
    "by_bytes({0}, zero)",
    "(mode & 2 ? same : also_same)({0})",
    "(int*)__shfl_sync(1, (Word){0}, 0)",
};
constexpr std::array uses{
    "sum += *{0};",
    "sum += *{0};",
    "sum += {0} == nullptr;",
    "*{0} += 1;",
    "atomicAdd({0}, 1);",
    "bump({0});",
    "if (mode == 3) memset({0}, 7, 4);",
    "++((const Counter*){0})->count;",
};

constexpr const char* helpers = R"(
typedef unsigned long long Word;
#define APART __device__ __noinline__
struct Pair { int* first; int* second; };
struct Counter { mutable int count; };
__device__ int* volatile kept;
APART int* same(int* p) { return p; }
APART int* also_same(int* p) { return p + threadIdx.x; }
APART int* halves(unsigned high, unsigned low) { return (int*)((Word)high << 32 | low); }
APART int* second(Pair pair) { return pair.second; }
APART void swap(Pair* pair) { int* first = pair->first; pair->first = pair->second; pair->second = first; }
APART Pair swapped(Pair pair, int times) { while (times--) swap(&pair); return pair; }
APART int* in_turn(int* p, int* q, int turns) { return turns == 0 ? p : same(in_turn(q, p, turns - 1)); }
APART void bump(const int* p) { ++*(int*)p; }
__device__ int* from_stack(int* p, int* q, int at) { int* volatile both[2] = {p, q}; return both[at & 1]; }
__device__ int* from_shared(int* p) { __shared__ int* volatile slot; slot = p; return slot; }
__device__ int* from_memory(int* p, volatile Word* spare) { *spare = (Word)p; return (int*)*spare; }
__device__ int* from_variable(int* p) { kept = p; return kept; }
__device__ int* by_bytes(int* p, int zero) {
  int* out;
  for (int at = zero; at < 8; ++at) ((volatile char*)&out)[at] = ((volatile char*)&p)[at];
  return out;
}
)";

class HidingKernels {
 public:
  explicit HidingKernels(unsigned seed) : random_(seed) {}

  std::string text() {
    std::string all = helpers;
    for (int number = 0; number < kernels; ++number) {
      all += fmt::format(R"(extern "C" __global__ void k{}()", number);
      for (std::size_t array = 0; array < arrays; ++array) all += fmt::format("const int* a{}, ", array);
      all += "Word* spare, int mode, int zero) {\n  int sum = 0;\n";
      for (std::size_t count = 1 + below(3); count != 0; --count) {
        const std::string target = "(" + pointer(below(4)) + ")";
        all += "  " + fmt::format(fmt::runtime(uses[below(uses.size())]), target) + "\n";
      }
      all += "  spare[1] = sum;\n}\n";
    }
    return all;
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }

  std::string pointer(std::size_t depth) {
    if (depth == 0) return fmt::format("(int*)a{}", below(arrays));
    const std::string inner = "(" + pointer(depth - 1) + ")";
    const std::string other = pointer(0);
    return fmt::format(fmt::runtime(disguises[below(disguises.size())]), inner, other);
  }

  std::mt19937 random_;
};

class HiddenWrites : public RuntimeTest {
 protected:
  std::array<bool, arrays> changed_by(const Kernel& kernel) const {
    const auto data = zeroed(arrays, 1);
    const auto spare = runtime().zeros<unsigned long long>(2);
    for (int mode = 0; mode < 4; ++mode) {
      runtime().wait();
      kernel[{1, 1}](data[0], data[1], data[2], data[3], data[4], data[5], spare, mode, 0).wait();
    }
    std::array<bool, arrays> changed{};
    for (std::size_t array = 0; array < arrays; ++array) changed[array] = data[array].to_vector()[0] != 0;
    return changed;
  }
};

TEST_P(HiddenWrites, NoArrayThatChangesIsCalledOnlyRead) {
  const char* seed = std::getenv("ABREAST_TEST_SEED");
  const Source source{HidingKernels(seed != nullptr ? std::strtoul(seed, nullptr, 10) : 1).text()};
  std::vector<std::array<bool, arrays>> changed;
  changed.reserve(kernels);
  for (int number = 0; number < kernels; ++number)
    changed.push_back(changed_by(runtime().kernel(source, fmt::format("k{}", number))));

  const std::array<std::pair<int, std::vector<std::string>>, 3> builds{{{90, {}}, {90, {"-G"}}, {120, {}}}};
  for (const auto& [architecture, options] : builds) {
    auto module = detail::compile_module({.text = source.text, .options = options}, {}, {architecture, 0},
                                         detail::DiskCache::from_environment());
    int writes = 0;
    int proven_reads = 0;
    for (detail::KernelDescription& kernel : module.kernels) {
      add_effects(module, kernel);
      for (std::size_t array = 0; array < arrays; ++array) {
        const Use use = kernel.effects.value().words[array].use;
        const bool has_changed = changed[std::stoul(kernel.name.substr(1))][array];
        EXPECT_TRUE(!has_changed || use >= Use::maybe_written)
            << "a" << array << " of " << source.text.substr(source.text.find(kernel.name + "("), 700);
        writes += has_changed ? 1 : 0;
        proven_reads += use == Use::read ? 1 : 0;
      }
    }
    EXPECT_GT(writes, kernels / 2);
    EXPECT_GT(proven_reads, kernels / 8);
  }
}

INSTANTIATE_TEST_SUITE_P(On, HiddenWrites, ::testing::Values("cpu", "cuda"), device_name);

}  // namespace
}  // namespace abreast::testing
