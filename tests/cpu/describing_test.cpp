#include <array>
#include <map>
#include <set>

#include "cpu/launching.hpp"

namespace abreast::detail::cpu {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using Kind = Parameter::Kind;

constexpr const char* kernels_source = R"source(
#include <array>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>
// __global__ void in_a_comment() {}
const char* const text = R"(" __global__ void in_a_string() { asm )";
#if 0
__global__ void left_out() {}
#endif
#define SETTER(name, value) __global__ void name(int* out) { *out = value; }

__global__ void __launch_bounds__(96) declared_first(int*);
namespace a::b { inline namespace v1 { SETTER(nested, 1) } }
namespace { SETTER(unnamed, 2) }
static SETTER(internal, 3)
extern "C" SETTER(plain_c, 4)
extern "C" { SETTER(in_block, 5) }
SETTER(declared_first, 6)
namespace a { struct Out { int value; }; __global__ void outside(Out*); }
__global__ void a::outside(Out* out) { out->value = 7; }
__launch_bounds__(2 * 32, 2) __global__ auto bounded(int* out, int value = 1'000) noexcept -> void { *out = value; }
__global__ void exp(int* out) { *out = std::get<1>(std::make_tuple(7, 8)); }
__global__ void exp(float* out) { *out = std::array<float, 2>{8, 9}[1]; }
__global__ void never_defined(int*);

namespace a {
template <class T, int N = 32, bool small = N < 2000>
__global__ void __launch_bounds__(N * 2) fill(T* out) { *out = N; }
}
template <class T> __global__ void top(T* out) { *out = std::numeric_limits<T>::max(); }
template <> __global__ void top<float>(float* out) { *out = 10; }
template __global__ void top<short>(short*);

enum class Mode : short { off, on };
struct Pair { double a; char b; };
struct Opaque;
__global__ void mixed(char c, const Pair* pairs, Mode mode, float4 v, Pair pair, void* raw, Opaque* opaque,
                      double* __restrict__ out, bool last) {
  *out = c + pairs->a + int(mode) + v.w + pair.b + last;
}
__global__ void nothing() {}
__global__ void by_reference(int& out) { out = 11; }
)source";

const HostModule& kernels() {
  static const HostModule module =
      build({kernels_source}, {"a::fill<int>", "&a::fill<unsigned, 8>", "top<short>", "top< short >"});
  return module;
}

TEST(Describing, FindsEveryKernelInOrder) {
  std::vector<std::string> names;
  std::set<std::string> symbols;
  for (const HostKernel& kernel : kernels().kernels()) {
    const KernelDescription& about = kernel.description;
    names.push_back(about.expression.empty() ? about.name : about.name + " = " + about.expression);
    symbols.insert(about.symbol);
  }
  EXPECT_THAT(names, ElementsAre("a::b::v1::nested", "(anonymous namespace)::unnamed", "internal", "plain_c",
                                 "in_block", "declared_first", "a::outside", "bounded", "exp", "exp",
                                 "top<float>", "top<short> = top<short>", "mixed", "nothing", "by_reference",
                                 "a::fill<int, 32, true> = a::fill<int>",
                                 "a::fill<unsigned int, 8, true> = &a::fill<unsigned, 8>",
                                 "top<short> = top< short >"));
  EXPECT_EQ(symbols.size(), names.size());
}

TEST(Describing, EachEntryRunsItsOwnKernel) {
  const std::vector<HostKernel>& all = kernels().kernels();
  for (int at = 0; at < 7; ++at) EXPECT_THAT(output_of<int>(all.at(at), 1, 1, 1), ElementsAre(at + 1));
  EXPECT_THAT(output_of<int>(all.at(7), 1, 1, 1, 77), ElementsAre(77));
  EXPECT_THAT(output_of<int>(all.at(8), 1, 1, 1), ElementsAre(8));
  EXPECT_THAT(output_of<float>(all.at(9), 1, 1, 1), ElementsAre(9));
  EXPECT_THAT(output_of<float>(all.at(10), 1, 1, 1), ElementsAre(10));
  EXPECT_THAT(output_of<short>(all.at(11), 1, 1, 1), ElementsAre(32767));
  EXPECT_THAT(output_of<unsigned>(all.at(16), 1, 1, 1), ElementsAre(8));
  EXPECT_THAT(output_of<int>(all.at(14), 1, 1, 1), ElementsAre(11));
}

TEST(Describing, ReadsLaunchBounds) {
  EXPECT_EQ(kernel_of(kernels(), "internal").max_threads, 1024U);
  EXPECT_EQ(kernel_of(kernels(), "bounded").max_threads, 64U);
  EXPECT_EQ(kernel_of(kernels(), "declared_first").max_threads, 96U);
  EXPECT_EQ(kernel_of(kernels(), "a::fill<unsigned int, 8, true>").max_threads, 16U);
}

TEST(Describing, PacksParametersAsCudaDoes) {
  const HostKernel& mixed = kernel_of(kernels(), "mixed");
  const auto is = [](Kind kind, const char* spelling, std::uint32_t offset, std::uint32_t size,
                     Element element) {
    using testing::Field;
    return AllOf(Field(&Parameter::kind, kind), Field(&Parameter::spelling, spelling),
                 Field(&Parameter::offset, offset), Field(&Parameter::size, size),
                 Field(&Parameter::element, element));
  };
  EXPECT_THAT(mixed.description.signature.parameters,
              ElementsAre(is(Kind::number, "char", 0, 1, element_of<char>),
                          is(Kind::pointer, "const Pair*", 8, 8, {Scalar::other, 16}),
                          is(Kind::number, "Mode", 16, 2, element_of<short>),
                          is(Kind::structure, "float4", 32, 16, {Scalar::float32, 16}),
                          is(Kind::structure, "Pair", 48, 16, {Scalar::other, 16}),
                          is(Kind::pointer, "void*", 64, 8, {}), is(Kind::pointer, "Opaque*", 72, 8, {}),
                          is(Kind::pointer, "double*", 80, 8, element_of<double>),
                          is(Kind::number, "bool", 88, 1, element_of<bool>)));
  EXPECT_EQ(mixed.description.signature.size, 89U);
  EXPECT_EQ(kernel_of(kernels(), "nothing").description.signature.size, 0U);

  const struct {
    double a;
    char b;
  } pair{20, 100};
  double sum = 0;
  launch(mixed, 1, 1, char{3}, &pair, short{1}, std::array<float, 4>{0, 0, 0, 4000}, pair, nullptr, nullptr,
         &sum, true);
  EXPECT_EQ(sum, 4125);
}

constexpr const char* variables_source = R"(
namespace ns { __constant__ float weights[4] = {1, 2, 3, 4}; }
__device__ int first, second(2), *pointer{nullptr};
static __device__ const int table[] = {5, 6, 7};
__device__ int x, by_member;
constexpr int limit = 3;
template <class T> __device__ T per_type;
__device__ int unused_prototype(int);

__device__ int next() { static int calls = 0; static const int step = 1; return calls += step; }
struct Counter { int n, m; __device__ Counter(); };
__device__ Counter::Counter() : n{1}, m(2) { ++by_member; }
__device__ int weigh(int i) { return ns::weights[i]; }

__global__ void none(int* out) { __shared__ int s; static __shared__ int t; *out = threadIdx.x + limit; }
__global__ void reads(int* out, int i) { *out = weigh(i) + table[i] + second; }
__global__ void counts(int* out) { *out = next(); }
__global__ void counts_too(int* out) { *out = next() + first++; }
template <class T> __global__ void makes() { T made; ++per_type<int>; }
)";

std::vector<std::string> variables_of(const HostModule& module, const std::string& kernel) {
  std::map<std::string, std::string> names;
  for (const HostVariable& each : module.variables()) names[each.description.symbol] = each.description.name;
  std::vector<std::string> reached;
  for (const std::string& symbol : kernel_of(module, kernel).description.variables)
    reached.push_back(names.at(symbol));
  return reached;
}

const HostVariable& variable_of(const HostModule& module, const std::string& name) {
  for (const HostVariable& variable : module.variables()) {
    if (variable.description.name == name) return variable;
  }
  throw std::out_of_range("no variable " + name);
}

TEST(Describing, SaysWhichVariablesAKernelReaches) {
  const HostModule module = build({variables_source}, {"makes<Counter>"});
  const std::string calls = "calls (static at kernel.cu:10)";
  EXPECT_THAT(variables_of(module, "none"), IsEmpty());
  EXPECT_THAT(variables_of(module, "reads"), UnorderedElementsAre("ns::weights", "table", "second"));
  EXPECT_THAT(variables_of(module, "counts"), ElementsAre(calls));
  EXPECT_THAT(variables_of(module, "counts_too"), UnorderedElementsAre(calls, "first"));
  EXPECT_THAT(variables_of(module, "makes<Counter>"),
              UnorderedElementsAre("by_member", "per_type (no address)"));
  EXPECT_EQ(variable_of(module, "ns::weights").size, 16U);
  EXPECT_EQ(variable_of(module, "table").size, 12U);
  EXPECT_EQ(variable_of(module, "pointer").size, 8U);
  EXPECT_TRUE(variable_of(module, "ns::weights").description.constant);
  EXPECT_FALSE(variable_of(module, "first").description.constant);
}

TEST(Describing, EachModuleHasItsOwnVariables) {
  const HostModule one = build({variables_source}, {"makes<Counter>"});
  const HostModule other = build({variables_source}, {"makes<Counter>"});
  static_cast<float*>(variable_of(one, "ns::weights").address)[1] = 200;
  static_cast<int*>(variable_of(one, "table").address)[1] = 30;
  EXPECT_THAT(output_of<int>(kernel_of(one, "reads"), 1, 1, 1, 1), ElementsAre(232));
  EXPECT_THAT(output_of<int>(kernel_of(other, "reads"), 1, 1, 1, 1), ElementsAre(10));
  EXPECT_THAT(output_of<int>(kernel_of(one, "counts"), 1, 5, 1), ElementsAre(5));
  EXPECT_THAT(output_of<int>(kernel_of(other, "counts"), 1, 1, 1), ElementsAre(1));
}

TEST(Describing, FollowsCallsThatNameNoFunction) {
  const HostModule module = build({R"(
    __device__ int by_operator, by_pointer;
    struct Number {};
    __device__ int operator+(Number, Number) { return ++by_operator; }
    __device__ void bump() { __syncthreads(); ++by_pointer; }
    __global__ void stores(void (**slot)()) { *slot = bump; }
    __global__ void calls(void (**slot)()) { Number() + Number(); (*slot)(); }
  )"});
  EXPECT_THAT(variables_of(module, "calls"), UnorderedElementsAre("by_operator", "by_pointer"));
  void* slot = nullptr;
  launch(kernel_of(module, "stores"), 1, 1, &slot);
  launch(kernel_of(module, "calls"), 1, 3, &slot);
  EXPECT_EQ(*static_cast<int*>(variable_of(module, "by_pointer").address), 3);
}

}  // namespace
}  // namespace abreast::detail::cpu
