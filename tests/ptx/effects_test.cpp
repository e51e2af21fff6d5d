#include "ptx/effects.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "compile/compiler.hpp"

namespace abreast::detail {
namespace {

// A letter for each word, in capitals for an address; the variables; and what else it does.
std::string summary(const std::string& text) {
  const ptx::Module module(text);
  const Effects effects = ptx::effects_of(module, ptx::reach_of(module, *module.function("k"))).value();
  const auto letter = [](Use use, bool is_address = false) {
    return (is_address ? "NRMW" : ".rmw")[static_cast<int>(use)];
  };
  std::string all;
  for (const WordEffect& word : effects.words) all += letter(word.use, word.is_address);
  for (const VariableEffect& each : effects.variables)
    all += fmt::format(" {}={}", each.symbol, letter(each.use));
  if (effects.elsewhere != Use::none) all += fmt::format(" elsewhere={}", letter(effects.elsewhere));
  return effects.is_partial ? all + " partial" : all;
}

std::string of_cuda(const std::string& parameters, const std::string& body, const std::string& before = "") {
  const Source source{fmt::format("{}\nextern \"C\" __global__ void k({}) {{ int i = threadIdx.x; {} }}",
                                  before, parameters, body)};
  return summary(compile_module(source, {}, {90, 0}, DiskCache::from_environment()).ptx);
}

// The kernel has the parameters a and b, in %a and %b.
std::string of_ptx(const std::string& body, const std::string& before = "") {
  return summary(
      fmt::format(".version 8.0 .target sm_90 .address_size 64 {} .entry k(.param .u64 a, .param .u64 b) {{ "
                  ".reg .b64 %a, %b, %d<9>; "
                  ".reg .b32 %r<9>; .reg .pred %p; ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; {} ret; }}",
                  before, body));
}

TEST(Effects, TypesDoNotMatter) {
  EXPECT_EQ(of_cuda("int* a, int* b, int* c", "a[i] = b[i];"), "WR.");
  EXPECT_EQ(of_cuda("const int* a", "*(int*)a = 1;"), "W");
  EXPECT_EQ(of_cuda("const Counted* a", "++a->count;", "struct Counted { mutable int count; };"), "W");
  EXPECT_EQ(of_cuda("long long a, long long b, long long n", "((int*)a)[i * n] = *(int*)b;"), "WRm");
  EXPECT_EQ(of_cuda("const int* a, const int* b", "atomicMax((int*)a, __ldg(b));"), "WR");
}

TEST(Effects, AnIndexOrATestIsNoWrite) {
  EXPECT_EQ(of_cuda("int* a, long long* b", "a[b[i]] = 1;"), "WR");
  EXPECT_EQ(of_cuda("char* a, long long* b", "a[b[i]] = 1;"), "MR");
  EXPECT_EQ(of_cuda("int* a, int* b, int* end", "for (int* p = b; p != end; ++p) *a += *p;"), "WRN");
  EXPECT_EQ(of_cuda("int* a, int* b", "a[i] = b != nullptr ? b[i] : 0;"), "WR");
}

TEST(Effects, AStructsWordsAreToldApart) {
  const std::string views = "struct Views { int* to; int* from; float scale; int size; };";
  EXPECT_EQ(of_cuda("Views v", "if (i < v.size) v.to[i] = v.from[i];", views), "WR.");
  EXPECT_EQ(
      of_cuda("Table t, int* a, int* b", "a[i] = t.values[b[i]];", "struct Table { int values[1000]; };")
          .substr(498),
      "mmWR");
}

TEST(Effects, EachCallIsFollowedByItself) {
  const std::string row = "__device__ __noinline__ int* row(int* p, int n) { return p + 8 * n; }";
  EXPECT_EQ(of_cuda("int* a, int* b", "*row(a, i) = *row(b, i);", row), "WR");
  const std::string turns =
      "__device__ __noinline__ int f(int* x, int* y, int* z, int n) { return n ? f(y, x, z, n - 1) * f(x, y, "
      "z, n / 2) : *x = *z; }";
  EXPECT_EQ(of_cuda("int* a, int* b, int* c", "f(a, b, c, i);", turns), "WMR");
}

TEST(Effects, AStoredAddressCountsAsWritten) {
  EXPECT_EQ(of_cuda("int** a, int* b", "a[i] = b + i;"), "Wm");
  EXPECT_EQ(of_cuda("int** a", "*a[i] = 1;"), "R elsewhere=m");
  EXPECT_EQ(of_cuda("int* a", "a[i] = table[i];", "__constant__ int* table;"), "W table=r elsewhere=r");
  EXPECT_EQ(of_cuda("unsigned high, unsigned low", "*(int*)((long long)high << 32 | low) = 1;"),
            " elsewhere=m");
  EXPECT_EQ(of_cuda("char* a, char* b", R"(printf("%s", a);)"), "R.");
}

std::vector<Parameter> parameters_of(const std::string& source) {
  CompiledModule module = compile_module(Source{source}, {}, {90, 0}, DiskCache::from_environment());
  add_effects(module, module.kernels.front());
  return module.kernels.front().signature.parameters;
}

TEST(Effects, APointerMayStandForWhatAStructOrAnIntegerWrites) {
  const auto use_of_last = [](const std::string& source) {
    return parameters_of("struct V { float* p; }; " + source).back().use;
  };
  EXPECT_EQ(use_of_last("__global__ void k(V to, float* u) { *to.p = *u; }"), Use::none);
  EXPECT_EQ(use_of_last("__global__ void k(long long to, float* u) { *(float*)to = *u; }"), Use::none);
  EXPECT_EQ(use_of_last("__global__ void k(V from, float* to, float* u) { *to = *from.p + *u; }"), Use::read);
}

TEST(Effects, AStructHidesPointersJustWhereItHoldsAnAddress) {
  const auto hides = [](const std::string& source) { return parameters_of(source).front().hides_pointers; };
  EXPECT_TRUE(hides("__global__ void k(ulonglong2 p) { *(float*)p.x = *(float*)p.y; }"));
  EXPECT_TRUE(hides(R"(struct S { const char* text; }; __global__ void k(S s) { printf("%s", s.text); })"));
  EXPECT_FALSE(hides("__global__ void k(ulonglong2 at, char* a) { a[at.x] = at.y; }"));
}

TEST(Effects, VariablesAreReadOrWritten) {
  EXPECT_EQ(of_cuda("int* a", "a[i] = table[i], ++calls;", "__device__ int table[9], calls;"),
            "W table=r calls=w");
  EXPECT_EQ(of_cuda("int* a", "*slots[i] = 1;", "__device__ int x, y; __device__ int* slots[] = {&x, &y};"),
            ". slots=m x=m y=m elsewhere=m");
}

TEST(Effects, CudasLibrariesAreFollowed) {
  EXPECT_EQ(
      of_cuda("float* a, float* b", "curandState s; curand_init(1, i, 0, &s); a[i] = *b * curand_normal(&s);",
              "#include <curand_kernel.h>"),
      "WR precalc_xorwow_matrix=r");
  EXPECT_EQ(of_cuda("int* a, int* b", "a[i] = b[i]; cooperative_groups::this_grid().sync();",
                    "#include <cooperative_groups.h>"),
            "WR");
}

TEST(Effects, WhatIsUnknownCountsAsWritten) {
  EXPECT_EQ(of_ptx("frobnicate.b64 %d0, %a;"), "M. partial");
  EXPECT_EQ(of_ptx("frobnicate.b64 [%a], 1;"), "M. elsewhere=m partial");
  EXPECT_EQ(
      of_ptx("{ .param .b64 p; st.param.b64 [p], %b; call f, (p); }", ".extern .func f(.param .b64 x);"),
      ".M partial");
  EXPECT_EQ(of_ptx("call %a, (%b), prototype;"), ".M partial");
  EXPECT_EQ(of_ptx("sust.b.1d.b32.trap [%a, {%r0}], {%r1};"), "M. partial");
}

TEST(Effects, EveryPathCounts) {
  EXPECT_EQ(of_ptx("mov.b64 %d0, %a; L: st.u32 [%d0], 1; mov.b64 %d0, %d1; mov.b64 %d1, %b; @%p bra L;"),
            "MM");
  EXPECT_EQ(of_ptx("mov.b64 {%r0, %r1}, %b; shfl.sync.idx.b32 %r2|%p, %r0, 0, 31, -1; mov.b64 %d0, {%r2, 0}; "
                   "st.u32 [%d0], 1;"),
            ".W");
  EXPECT_EQ(of_ptx(".shared .b64 s; st.shared.b64 [s], %b; cvta.shared.u64 %d0, s; ld.b64 %d1, [%d0]; st.u32 "
                   "[%d1], 1;"),
            ".M");
  EXPECT_EQ(of_ptx(".local .b64 l; st.local.b64 [l], %b; cvta.local.u64 %d0, l; st.global.b64 [%a], %d0;"),
            "Wm");
}

TEST(Effects, ANameMeansItsInnermostDeclaration) {
  EXPECT_EQ(of_ptx("{ .reg .b64 %a; mov.b64 %a, %b; ld.u32 %r0, [%a]; } st.u32 [%a], 1;"), "WR");
  EXPECT_EQ(
      of_ptx("mov.b64 %d5, %a; { .reg .b64 %d<2>; st.u32 [%d5], 1; mov.b64 %d1, %b; } ld.u32 %r0, [%d1];"),
      "W.");
}

TEST(Effects, CopiesHaveADirection) {
  EXPECT_EQ(of_ptx("cp.async.ca.shared.global [%r0], [%a], 16; cp.async.wait_all;"), "R.");
  EXPECT_EQ(of_ptx("cp.async.bulk.global.shared::cta.bulk_group [%b], [%r0], 16;"), ".W");
  EXPECT_EQ(of_ptx("wmma.load.a.sync.aligned.row.m16n16k16.f16 {%r0}, [%a]; "
                   "wmma.store.d.sync.aligned.row.m16n16k16.f16 [%b], {%r0};"),
            "RW");
}

TEST(Effects, LongChainsAndWideCallTreesTakeLittleTime) {
  std::string chain = ".reg .b64 %c<50001>; st.u32 [%c0], 1;";
  for (int link = 0; link < 50'000; ++link) chain += fmt::format("mov.b64 %c{}, %c{};", link, link + 1);
  EXPECT_EQ(of_ptx(chain + "mov.b64 %c50000, %b;"), ".W");

  std::string tree = ".func f0(.reg .b64 p) { st.u32 [p], 1; }";
  for (int level = 1; level <= 60; ++level)
    tree += fmt::format(".func f{0}(.reg .b64 p) {{ call f{1}, (p); call f{1}, (p); call f{1}, (p); }}",
                        level, level - 1);
  EXPECT_EQ(of_ptx("call f60, (%a);", tree), "M.");
}

}  // namespace
}  // namespace abreast::detail
