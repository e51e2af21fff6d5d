// NVRTC, nvJitLink, the headers and the driver may each be of another release. tests/install runs this suite
// with each set of wheels.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "compile/assembler.hpp"
#include "compile/ptx_versions.hpp"
#include "loader/nvrtc.hpp"
#include "loader/scratch.hpp"

namespace abreast::detail {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

class OldestDriver : public testing::Test {
 protected:
  static constexpr const char* cubin = "\177ELF";

  CompiledModule build(const Source& source) const { return compile_module(source, {}, driver, no_cache); }

  std::string twin_or_reason(const CompiledModule& module) const {
    const auto twin = compile_batched(module, module.kernels.at(0).symbol, driver, no_cache);
    const auto* refusal = std::get_if<Unbatchable>(&twin);
    return refusal != nullptr ? refusal->reason : std::get<BatchedKernel>(twin).image;
  }

  // The callee takes more registers than 1,024 threads may have.
  static std::string greedy_callee(ptx::Version version) {
    std::string body;
    for (int at = 0; at < 100; ++at) body += fmt::format("ld.volatile.u32 r{}, [a+{}];", at, 4 * at);
    for (int at = 0; at < 100; ++at) body += fmt::format("st.volatile.u32 [a+{}], r{};", 4 * at, 99 - at);
    return fmt::format(R"(.version {}.{} .target sm_75 .address_size 64
      .visible .func reverse(.param .u64 p) {{ .reg .b64 a; .reg .b32 r<100>; ld.param.u64 a, [p]; {} ret; }}
      .visible .entry k(.param .u64 p) .maxntid 1024 {{
        .reg .b64 a; ld.param.u64 a, [p]; {{ .param .u64 q; st.param.u64 [q], a; call reverse, (q); }} ret; }})",
                       version.major, version.minor, body);
  }

  NvidiaLibrary nvrtc = find_nvrtc(0);
  Target driver{90, nvrtc.major_version == 12 ? 12040 : 13000};
  std::string extra = nvrtc.major_version == 12 ? "\".[cuda12]\"" : "\".[cuda]\"";
  DiskCache no_cache{""};
};

TEST(PtxVersions, FollowCudas) {
  EXPECT_EQ(ptx::version_of("// .version 1.0\n.version 8.10\n"), (ptx::Version{8, 10}));
  EXPECT_EQ(ptx::version_of(".version"), ptx::Version{});
  EXPECT_EQ(ptx::newest_for_driver(12040), (ptx::Version{8, 4}));
  EXPECT_EQ(ptx::newest_for_driver(12060), (ptx::Version{8, 5}));
  EXPECT_EQ(ptx::newest_for_driver(12090), (ptx::Version{8, 8}));
  EXPECT_EQ(ptx::newest_for_driver(13010), (ptx::Version{9, 1}));
}

TEST_F(OldestDriver, KnowsThePtxOfThisNvrtcsRelease) {
  int major = 0;
  int minor = 0;
  open_nvrtc(nvrtc).version(&major, &minor);
  EXPECT_EQ(ptx::version_of(build({"__global__ void k() {}"}).ptx),
            ptx::newest_for_driver(1000 * major + 10 * minor));
}

TEST_F(OldestDriver, IsGivenCubinsForSourcePtxAndTwins) {
  const char* text = "__global__ void k(float* p) { p[blockIdx.x] /= *p; }";
  for (const Source& source :
       {Source{text}, Source{text, "k.cu", {"-rdc=true"}}, Source{build({text}).ptx}}) {
    const CompiledModule module = build(source);
    EXPECT_THAT(module.image, StartsWith(cubin));
    EXPECT_THAT(twin_or_reason(module), StartsWith(cubin));
  }
}

TEST_F(OldestDriver, RunsTensorCoreKernels) {
  const CompiledModule module = build({R"(
    #include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(const half* a, const half* b, float* c) {
      fragment<matrix_a, 16, 16, 16, half, row_major> left;
      fragment<matrix_b, 16, 16, 16, half, col_major> right;
      fragment<accumulator, 16, 16, 16, float> sum;
      fill_fragment(sum, 0);
      load_matrix_sync(left, a, 16);
      load_matrix_sync(right, b, 16);
      mma_sync(sum, left, right, sum);
      store_matrix_sync(c, sum, 16, mem_row_major);
    })"});
  EXPECT_THAT(module.ptx, HasSubstr("wmma.mma.sync"));
  EXPECT_THAT(module.image, StartsWith(cubin));
}

TEST_F(OldestDriver, SharesOutRegistersOnlyInPtxThatItCanRead) {
  const std::string old = greedy_callee({8, 0});
  EXPECT_EQ(build({old}).image, old);
  const std::vector<std::string> loose{"-maxrregcount=128"};
  EXPECT_THAT(assemble(old, "k.ptx", loose, driver, no_cache).log, HasSubstr("max regcount"));
  EXPECT_THAT(assemble_with_fewer_registers(old, "k.ptx", loose, driver, no_cache).cubin, StartsWith(cubin));

  const ptx::Version newest = ptx::version_of(build({"__global__ void k() {}"}).ptx);
  EXPECT_THAT(build({greedy_callee(newest)}).image,
              StartsWith(newest > ptx::newest_for_driver(driver.driver_version) ? cubin : ".version"));
}

TEST_F(OldestDriver, RefusesPtxThatNothingHereReads) {
  const Source later{greedy_callee({9, 99}), "later.ptx"};
  EXPECT_THAT([&] { build(later); },
              ThrowsMessage<CompileError>(
                  AllOf(HasSubstr("later.ptx is PTX 9.99"), HasSubstr("older CUDA"), HasSubstr(extra))));
  const scratch::Folder empty;
  const scratch::Setting only("ABREAST_CUDA_ROOT", empty.path().c_str());
  EXPECT_THAT([&] { build(later); },
              ThrowsMessage<CompileError>(AllOf(HasSubstr("nvJitLink is missing"), HasSubstr(extra))));
}

TEST_F(OldestDriver, HearsWhenNvJitLinkIsTooOldForATwin) {
  CompiledModule module = build({greedy_callee({8, 0})});
  module.ptx = greedy_callee({9, 99});
  EXPECT_THAT(twin_or_reason(module), AllOf(HasSubstr("too old for PTX 9.99"), HasSubstr(extra)));
}

TEST_F(OldestDriver, HearsWhichExtraBringsAMissingHeader) {
  // A copy, since headers are looked for beside a link's target.
  const scratch::Folder bare;
  std::filesystem::create_directory(bare.path() / "lib");
  std::filesystem::copy(nvrtc.path, bare.path() / fmt::format("lib/libnvrtc.so.{}", nvrtc.major_version));
  open_nvrtc(nvrtc);  // for its builtins
  const scratch::Setting only("ABREAST_CUDA_ROOT", bare.path().c_str());
  EXPECT_THAT([&] { build({"#include <mma.h>"}); },
              ThrowsMessage<CompileError>(AllOf(HasSubstr("crt/mma.h"), HasSubstr(extra))));
}

}  // namespace
}  // namespace abreast::detail
