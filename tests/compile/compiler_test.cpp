#include "compile/compiler.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <sstream>

#include "compile/type_names.hpp"
#include "loader/scratch.hpp"

namespace abreast::detail {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using testing::ThrowsMessage;
using testing::UnorderedElementsAre;
using Kind = Parameter::Kind;

constexpr Target target{90, 0};
constexpr const char* elf = "\177ELF";
constexpr const char* small_ptx = R"(.version 7.8
.target sm_75
.address_size 64
.entry k(.param .u8 a, .param .u64 .ptr .global .align 16 b, .param .f32 c, .param .align 16 .b8 d[0x20],
         .param .s32 e) { ret; })";

CompiledModule compile(const Source& source, const std::vector<std::string>& instantiations = {}) {
  return compile_module(source, instantiations, target, DiskCache(""));
}

KernelDescription kernel(const CompiledModule& module, const std::string& name) {
  const auto found = std::ranges::find(module.kernels, name, &KernelDescription::name);
  if (found == module.kernels.end()) throw std::out_of_range("no kernel " + name);
  return *found;
}

std::vector<std::string> spellings(const KernelDescription& description) {
  std::vector<std::string> all;
  all.reserve(description.signature.parameters.size());
  for (const Parameter& parameter : description.signature.parameters) all.push_back(parameter.spelling);
  return all;
}

// Where there is no GPU, their own tests run them only through the host's compiler.
TEST(Compiler, BuildsTheProjectsOwnKernels) {
  const auto text = [](const std::string& file) {
    return (std::ostringstream() << std::ifstream(ABREAST_ROOT "/" + file).rdbuf()).str();
  };
  EXPECT_EQ(compile({text("src/halo/kernels.cu")}).kernels.size(), 3);
  EXPECT_EQ(compile({text("src/cov/arithmetic.hpp") + text("src/cov/kernels.cu")}).kernels.size(), 9);
  // Each of these has its own way to multiply.
  const Source fused{text("src/cov/arithmetic.hpp") + text("src/cov/fused.cu")};
  const std::vector<std::string> names{"centre_and_multiply<float, 16>"};
  for (const int architecture : {75, 80, 90})
    EXPECT_EQ(compile_module(fused, names, {architecture, 0}, DiskCache("")).kernels.size(), 1);
  EXPECT_EQ(compile({text("examples/fem/cg.cu")}).kernels.size(), 4);
}

TEST(TypeNames, SplitsFunctions) {
  const auto split = [](const char* text) {
    FunctionName function = split_function(text);
    function.parameter_types.insert(function.parameter_types.begin(), function.name);
    return function.parameter_types;
  };
  EXPECT_EQ(demangle("_ZN2ns5scaleIfEEvPT_"), "void ns::scale<float>(float*)");
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_THAT(split("plain"), ElementsAre("plain"));
  EXPECT_THAT(split("(anonymous namespace)::k()"), ElementsAre("(anonymous namespace)::k"));
  EXPECT_THAT(split("std::enable_if<(3)<(4), void>::type k<3, P<int, int> >(P<int, int>, int (*)(int, int))"),
              ElementsAre("k<3, P<int, int> >", "P<int, int>", "int (*)(int, int)"));
  EXPECT_THAT(split("void (float const*, int)"), ElementsAre("", "float const*", "int"));
  EXPECT_THAT(split("void (*)(int) noexcept"), ElementsAre("", "int"));
}

TEST(TypeNames, ClassifiesParameters) {
  struct Case {
    const char* type;
    std::uint32_t size;
    Kind kind;
    Element element;
    bool read_only = false;
    bool hides_pointers = false;
  };
  for (const Case& each : std::initializer_list<Case>{
           {"unsigned long", 8, Kind::number, {Scalar::uint64, 8}},
           {"float const volatile* restrict", 8, Kind::pointer, {Scalar::float32, 4}, true},
           {"float const* const*", 8, Kind::pointer, {Scalar::pointer, 8}, true, true},
           {"float const**", 8, Kind::pointer, {Scalar::pointer, 8}, false, true},
           {"float const (*) [2][3]", 8, Kind::pointer, {Scalar::float32, 24}, true},
           {"float (**) [3]", 8, Kind::pointer, {Scalar::pointer, 8}, false, true},
           {"void*", 8, Kind::pointer, {Scalar::other, 0}},
           {"Box<float const*>*", 8, Kind::pointer, {Scalar::other, 0}},
           {"uchar4*", 8, Kind::pointer, {Scalar::uint8, 4}},
           {"__nv_bfloat16*", 8, Kind::pointer, {Scalar::bfloat16, 2}},
           {"float (*)(float)", 8, Kind::word, {Scalar::uint64, 8}},
           {"double4_32a", 32, Kind::structure, {Scalar::float64, 32}},
           {"cuda::std::__4::complex<double>", 16, Kind::structure, {Scalar::complex128, 16}},
           {"mine::complex<float>", 8, Kind::structure, {Scalar::other, 8}, false, true},
           {"Small", 4, Kind::structure, {Scalar::other, 4}},
       }) {
    const Parameter parameter = describe_parameter(each.type, each.size);
    EXPECT_EQ(std::tie(parameter.kind, parameter.element, parameter.read_only, parameter.hides_pointers),
              std::tie(each.kind, each.element, each.read_only, each.hides_pointers))
        << each.type;
  }
  EXPECT_EQ(describe_parameter("float const* const*", 8).spelling, "const float* const*");
}

TEST(Signatures, ComeFromNamesAndProbes) {
  const CompiledModule module = compile({R"(
    struct Body { float mass[5]; }; struct Opaque; enum class Mode : short { fast }; enum Wide : long { wide };
    struct Traits { using Input = const double*; };
    __global__ void mixed(char, const float*, Mode, Body, Wide, bool) {}
    __global__ void twin(Body*) {}
    namespace { __global__ void twin(const Body*, Opaque*) {} }
    extern "C" __global__ void plain(const Body* __restrict__, unsigned, float (*)[3], Mode, void*) {}
    namespace hidden { extern "C" __global__ void nested(const float*, int) {} }
    template <class T> __global__ void dependent(typename T::Input) {})"},
                                        {"dependent<Traits>", "&dependent< Traits >"});
  const Signature mixed = kernel(module, "mixed").signature;
  std::vector<std::uint32_t> offsets;
  offsets.reserve(mixed.parameters.size());
  for (const Parameter& parameter : mixed.parameters) offsets.push_back(parameter.offset);
  EXPECT_THAT(offsets, ElementsAre(0, 8, 16, 20, 40, 48));
  EXPECT_EQ(mixed.size, 49);
  EXPECT_TRUE(mixed.parameters[1].read_only);
  EXPECT_TRUE(mixed.parameters[2].kind == Kind::number && mixed.parameters[2].sign_unknown);
  EXPECT_TRUE(mixed.parameters[3].hides_pointers);
  EXPECT_EQ(mixed.parameters[4].kind, Kind::number);

  const KernelDescription plain = kernel(module, "plain");
  EXPECT_THAT(spellings(plain), ElementsAre("const Body*", "unsigned int", "float (*) [3]", "Mode", "void*"));
  EXPECT_EQ(plain.signature.parameters[0].element.size, 20);
  EXPECT_EQ(kernel(module, "nested").signature.parameters.at(0).kind, Kind::word);

  std::vector<std::string> expressions;
  for (const KernelDescription& each : module.kernels) {
    if (each.name == "twin") {
      EXPECT_EQ(each.signature.parameters.at(0).element.size, 20) << each.symbol;
    } else if (each.name == "dependent<Traits>") {
      EXPECT_THAT(spellings(each), ElementsAre("const double*"));
      expressions.push_back(each.expression);
    }
  }
  EXPECT_THAT(expressions, UnorderedElementsAre("dependent<Traits>", "&dependent< Traits >"));
}

TEST(Signatures, ComeFromPtxAlone) {
  const CompiledModule module = compile({small_ptx});
  EXPECT_THAT(module.image, StartsWith(elf));
  std::vector<std::tuple<Kind, std::uint32_t, bool>> found;
  for (const Parameter& each : module.kernels.at(0).signature.parameters) {
    found.emplace_back(each.kind, each.offset, each.sign_unknown);
  }
  EXPECT_EQ(found, (decltype(found){{Kind::number, 0, true},
                                    {Kind::word, 8, true},
                                    {Kind::number, 16, false},
                                    {Kind::structure, 32, false},
                                    {Kind::number, 64, true}}));
}

TEST(Signatures, IgnoreAMangledNameThatDoesNotFit) {
  const CompiledModule module = compile({R"(.version 7.8 .target sm_75 .address_size 64
    .visible .entry _ZN8__main__3addB2v1E5ArrayIfLi1EE(.param .u64 data, .param .u64 size) { ret; })"});
  EXPECT_EQ(module.kernels.at(0).name, "__main__::add");
  EXPECT_EQ(module.kernels[0].signature.parameters.at(1).kind, Kind::word);
}

TEST(Variables, AreThoseOfTheUsersThatAKernelReaches) {
  const CompiledModule module = compile({R"(
    namespace ns { __constant__ float weights[4]; }
    __device__ int unused, counter, pointed, behind_table;
    __device__ int* pointer = &pointed;
    __device__ __noinline__ void count() { ++counter; }
    __device__ void callback() { ++behind_table; }
    __device__ void (*table)() = callback;
    __global__ void direct(float* out) { *out = ns::weights[1]; }
    __global__ void through_call() { count(); }
    __global__ void through_initialiser() { ++*pointer; }
    __global__ void through_argument(void (*function)()) { function(); }
    __global__ void with_static() { static int calls; ++calls; }
    __global__ void tables(float* out, int i) {
      const int squares[] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81};
      __shared__ float tile[8];
      assert(i > 0);
      printf("%s %d", "", squares[i]);
      tile[i] = sinf(*out) + tan(double(*out));
      *out = tile[i / 2];
      free(malloc(i));
    })"});
  EXPECT_THAT(kernel(module, "direct").variables, ElementsAre("_ZN2ns7weightsE"));
  EXPECT_THAT(kernel(module, "through_call").variables, ElementsAre("counter"));
  EXPECT_THAT(kernel(module, "through_initialiser").variables, UnorderedElementsAre("pointer", "pointed"));
  EXPECT_THAT(kernel(module, "through_argument").variables, testing::Contains("behind_table"));
  EXPECT_THAT(kernel(module, "with_static").variables, ElementsAre(HasSubstr("calls")));
  EXPECT_THAT(kernel(module, "tables").variables, IsEmpty());
  EXPECT_TRUE(std::holds_alternative<BatchedKernel>(
      compile_batched(module, kernel(module, "tables").symbol, target, DiskCache(""))));

  std::vector<std::string> names;
  for (const VariableDescription& variable : module.variables) {
    names.push_back(variable.name);
    EXPECT_EQ(variable.constant, variable.name == "ns::weights");
    EXPECT_THAT(module.image, HasSubstr(variable.symbol + '\0'));
  }
  EXPECT_THAT(names, UnorderedElementsAre("ns::weights", "unused", "counter", "pointed", "behind_table",
                                          "pointer", "table", "with_static()::calls"));
}

TEST(Headers, AllGoTogetherInEitherOrder) {
  std::vector<std::string> names{"stdio.h",
                                 "math.h",
                                 "stdint.h",
                                 "stdlib.h",
                                 "assert.h",
                                 "float.h",
                                 "limits.h",
                                 "stddef.h",
                                 "string.h",
                                 "cstdio",
                                 "cmath",
                                 "cstdint",
                                 "cstdlib",
                                 "cassert",
                                 "cfloat",
                                 "climits",
                                 "cstddef",
                                 "cstring",
                                 "type_traits",
                                 "limits",
                                 "utility",
                                 "array",
                                 "cuda.h",
                                 "cuda_runtime.h",
                                 "cuda_fp16.h",
                                 "cuda_bf16.h",
                                 "cooperative_groups.h",
                                 "cooperative_groups/reduce.h",
                                 "cub/cub.cuh"};
  for (int round = 0; round < 2; ++round, std::ranges::reverse(names)) {
    std::string text;
    for (const std::string& name : names) text += "#include <" + name + ">\n";
    const CompiledModule module = compile({text + R"(
      struct Pair { int a; double b; };
      static_assert(offsetof(Pair, b) == 8 && std::is_same_v<std::uint8_t, unsigned char> && INT32_MAX == INT_MAX);
      #if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
      constexpr float never = INFINITY;
      #else  // CCCL's own INFINITY is no constant there
      #define never INFINITY
      #endif
      __global__ void k(float* out, std::size_t n, __nv_bfloat16 h) {
        __shared__ cub::WarpReduce<float>::TempStorage storage;
        std::memcpy(out, out + 1, sizeof(std::int32_t));
        const float x = std::sqrt(*out) * M_PI + FLT_EPSILON + std::numeric_limits<float>::min() + float(h);
        *out = std::isnan(x) ? NAN : cub::WarpReduce<float>(storage).Sum(std::fmin(x, never)) + std::abs(x);
      })"});
    EXPECT_THAT(kernel(module, "k").variables, IsEmpty());
    for (const VariableDescription& variable : module.variables) EXPECT_EQ(variable.name, "never");
  }
}

// CCCL, which other headers bring, has some of these too.
TEST(Headers, MathAloneHasItsConstants) {
  const CompiledModule module = compile({R"(
    #include <math.h>
    static_assert(sizeof(INFINITY) == 4 && sizeof(NAN) == 4 && sizeof(HUGE_VALF) == 4 && sizeof(HUGE_VAL) == 8);
    static_assert(INFINITY > 3e38f && HUGE_VALF == INFINITY && HUGE_VAL > 1e308);
    __global__ void k(float* out) { *out = NAN; })"});
  EXPECT_THAT(module.ptx, testing::AnyOf(HasSubstr("2143289344"), HasSubstr("7FC00000")));
}

TEST(Sources, ReadTheSameWithAByteOrderMarkAndCarriageReturns) {
  const Source clean{
      "#include \"n.h\"\n#define TWICE \\\n  2 * N\n__global__ void k(int* p) { *p = TWICE; }\n",
      "k.cu",
      {},
      {{"n.h", "#define N 4\n"}}};
  const Source windows{
      "\xEF\xBB\xBF#include \"n.h\"\r\n#define TWICE \\\r\n  2 * N\r\n__global__ void k(int* p) { *p = "
      "TWICE; }\r\n",
      "k.cu",
      {},
      {{"n.h", "\xEF\xBB\xBF#define N 4\r\n"}}};
  EXPECT_EQ(compile(windows).ptx, compile(clean).ptx);
  EXPECT_TRUE(is_ptx(source_text("\xEF\xBB\xBF// made by hand\r\n/* */ .version 8.0")));
  EXPECT_FALSE(is_ptx("// .version 8.0\n__global__ void k() {}"));
  EXPECT_FALSE(is_ptx(""));
}

TEST(Sources, MayHaveNoKernels) {
  EXPECT_THAT(compile({""}).kernels, IsEmpty());
  EXPECT_THAT(compile({"template <class T> __global__ void k(T*) {}"}).kernels, IsEmpty());
}

TEST(Sources, CompileOnManyThreads) {
  std::vector<std::future<CompiledModule>> modules;
  for (const char* name : {"a", "b", "c", "d"}) {
    modules.push_back(std::async(std::launch::async, [name] {
      return compile({"__global__ void NAME() {}", "k.cu", {std::string("-DNAME=") + name}});
    }));
  }
  std::string names;
  for (auto& module : modules) names += module.get().kernels.at(0).name;
  EXPECT_EQ(names, "abcd");
}

TEST(Options, ReachTheTwinsAssembler) {
  const char* text = "__global__ void k(float* p) { p[blockIdx.x] = sinf(*p); }";
  const CompiledModule module = compile({text,
                                         "k.cu",
                                         {"--maxrregcount", "40", "-lineinfo", "--fmad=false", "-Xptxas",
                                          "-O2", "-arch=sm_90a", "--use_fast_math", "--device-int128"}});
  EXPECT_THAT(module.link_options,
              ElementsAre("-maxrregcount=40", "-lineinfo", "-Xptxas=--fmad=false", "-Xptxas=-O2"));
  EXPECT_THAT(module.ptx, HasSubstr(".target sm_90a"));
  EXPECT_TRUE(
      std::holds_alternative<BatchedKernel>(compile_batched(module, "_Z1kPf", target, DiskCache(""))));
  EXPECT_THAT(compile({text, "k.cu", {"-arch=sm_52", "-rdc=true"}}).image, StartsWith(elf));
}

TEST(Targets, NewerThanTheCompilerAreLeftToTheDriver) {
  const CompiledModule module = compile_module({"__global__ void k() {}"}, {}, {990, 0}, DiskCache(""));
  EXPECT_EQ(module.image, module.ptx);
}

TEST(Errors, NameTheCause) {
  const auto fails = [](const Source& source, const auto& message,
                        const std::vector<std::string>& names = {}) {
    EXPECT_THAT([&] { compile(source, names); }, ThrowsMessage<CompileError>(message)) << source.text;
  };
  fails({"#include <math.h>\n\n__global__ void k() { oops; }", "solver.cu"},
        AllOf(HasSubstr("solver.cu(3)"), HasSubstr("oops")));
  fails({"template <class T> __global__ void k(T) {}"}, HasSubstr("k<Missing>"), {"k<Missing>"});
  fails({"__device__ int v;"}, HasSubstr("&v is not a kernel"), {"&v"});
  fails({"", "k.cu", {"--no-such-option"}}, HasSubstr("--no-such-option"));
  fails({"", "k.cu", {"-dlto"}}, HasSubstr("Leave it out"));
  fails({"__device__ void absent(); __global__ void k() { absent(); }"}, HasSubstr("absent"));
  fails({std::string("_\0_\0g", 5)}, HasSubstr("UTF-8"));
  fails({".version 7.8\n.target sm_75\n.address_size 64\n.entry k() { frob; }", "k.ptx"},
        AllOf(HasSubstr("k.ptx"), HasSubstr("line 4")));
  fails({small_ptx}, HasSubstr("k<int> is not a kernel"), {"k<int>"});
}

TEST(MissingLibraries, LeavePtxToTheDriverAndRefuseSource) {
  const scratch::Folder empty;
  const scratch::Setting only("ABREAST_CUDA_ROOT", empty.path().c_str());
  const CompiledModule module = compile({small_ptx});
  EXPECT_EQ(module.image, small_ptx);
  EXPECT_THAT(std::get<Unbatchable>(compile_batched(module, "k", target, DiskCache(""))).reason,
              HasSubstr("nvJitLink is missing. Run pip install"));
  EXPECT_THAT([] { compile({"__global__ void k() {}"}); },
              ThrowsMessage<DeviceError>(HasSubstr("pip install")));
}

}  // namespace
}  // namespace abreast::detail
