#include <cstdlib>
#include <filesystem>
#include <utility>

#include "cpu/launching.hpp"
#include "system/temporary_folder.hpp"

namespace abreast::detail::cpu {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

int result_of(const HostModule& module) { return output_of<int>(module.kernels().at(0), 1, 1, 1)[0]; }

auto building(const Source& source, const std::vector<std::string>& instantiations = {}) {
  return [=] { build(source, instantiations); };
}

TEST(Building, AppliesHeadersAndOptionsToAWindowsFile) {
  const Source source{.text =
                          "\xEF\xBB\xBF#include \"../up.h\"\r\n#include <deep/down.h>\r\n#define SUM A + B + "
                          "\\\r\n UP + DOWN\r\n"
                          "#if !defined(GONE) && __cplusplus > 201703\r\n__global__ void k(int* out) { *out "
                          "= SUM + PRE; }\r\n#endif",
                      .options = {"-DA=1", "--define-macro", "B=20", "-DGONE", "-UGONE", "--use_fast_math",
                                  "--std=c++20", "-arch=sm_90", "--pre-include=pre.h"},
                      .headers = {{"../up.h", "\xEF\xBB\xBF#define UP 300\r\n"},
                                  {"deep/down.h", "#define DOWN 4000"},
                                  {"pre.h", "#define PRE 50000"}}};
  EXPECT_EQ(result_of(build(source)), 54321);
}

TEST(Building, TemplatesAloneGiveNoKernels) {
  EXPECT_THAT(build({"template <class T> __global__ void k(T*) {}"}).kernels(), IsEmpty());
}

TEST(Building, ASourceMayDefineWhatItDoesNotInclude) {
  EXPECT_EQ(result_of(build({"typedef unsigned long long uint64_t; const int M_PI = 3, INT_MAX = 4;\n"
                             "__global__ void k(int* out) { *out = M_PI * INT_MAX; }"})),
            12);
}

TEST(Building, AKernelOutlivesItsModule) {
  const HostKernel kernel = build({"__global__ void k(int* out) { *out = 3; }"}).kernels().at(0);
  EXPECT_THAT(output_of<int>(kernel, 1, 1, 1), ElementsAre(3));
}

TEST(Building, CachesUntilAnIncludedFileChangesAndLeavesNoFiles) {
  const TemporaryFolder folder;
  const DiskCache cache(folder.path() / "cache");
  const auto compiler =
      folder.write("counting c++", "#!/bin/sh\nprintf x >> \"$0.calls\"\nexec c++ \"$@\"\n");
  std::filesystem::permissions(compiler, std::filesystem::perms::owner_all);
  std::filesystem::create_directory(folder.path() / "tmp");
  const Setting chosen("ABREAST_CXX", compiler);
  const Setting scratch("TMPDIR", folder.path() / "tmp");
  const auto result_and_calls = [&](const Source& source) {
    folder.write("counting c++.calls", "");
    const int result = result_of(HostModule(source, {}, cache));
    return std::pair(result, static_cast<int>(folder.read("counting c++.calls").size()));
  };

  const Source alone{"__global__ void k(int* out) { *out = 3; }"};
  EXPECT_EQ(result_and_calls(alone), std::pair(3, 2));
  EXPECT_EQ(result_and_calls(alone), std::pair(3, 0));

  const Source including{.text = "#include \"near.h\"\n__global__ void k(int* out) { *out = VALUE; }",
                         .file_name = folder.path() / "k.cu",
                         .options = {"-I" + (folder.path() / "include").string()}};
  folder.write("near.h", "#include <far.h>\n");
  folder.write("include/far.h", "#define VALUE 4\n");
  EXPECT_EQ(result_and_calls(including), std::pair(4, 2));
  EXPECT_EQ(result_and_calls(including), std::pair(4, 1));
  folder.write("include/far.h", "#define VALUE 5\n");
  EXPECT_EQ(result_and_calls(including), std::pair(5, 2));

  EXPECT_THROW(HostModule({"#error stop"}, {}, cache), CompileError);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path() / "tmp"));
}

TEST(Building, SaysWhenThereIsNoCompiler) {
  {
    const Setting chosen("ABREAST_CXX", "no-such-compiler");
    EXPECT_THAT(building({""}), throws<DeviceError>("ABREAST_CXX is \"no-such-compiler\""));
  }
  const Setting ours("ABREAST_CXX", "");
  const Setting usual("CXX", "");
  const Setting path("PATH", "");
  EXPECT_THAT(building({""}), throws<DeviceError>("apt install g++"));
}

TEST(Building, ErrorsGiveTheUsersFileAndLine) {
  EXPECT_THAT(
      building({"__device__ int a;\n__global__ void k() {\n  __shared__ int s; s = oops;\n}", "mine.cu"}),
      throws<CompileError>("mine.cu:3: error", "oops"));
  EXPECT_THAT(building({"#include \"absent.h\""}), throws<CompileError>("kernel.cu:1", "absent.h"));
  EXPECT_THAT(building({"__global__ void k(int* { ) template < __shared__ [ static"}),
              throws<CompileError>("kernel.cu:1: error"));
  EXPECT_THAT(building({"__device__ int f();\n__global__ void k() { f(); }"}), throws<CompileError>("f()"));
  EXPECT_THAT(building({"template <class T> __device__ void f() {}"}, {"f<int>"}),
              throws<CompileError>("no __global__ function called f"));
}

TEST(Building, RefusesPtx) {
  EXPECT_THAT(building({"// made by nvcc\n.version 8.0\n.target sm_75\n"}),
              throws<CompileError>("the CPU device needs CUDA C++ source"));
}

TEST(Building, RefusesWhatItLacksByName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"#include <cuda_fp16.h>", "<cuda_fp16.h>"},
      {"#include <cooperative_groups.h>", "<cooperative_groups.h>"},
      {"#include \"cub/block/block_reduce.cuh\"", "<cub/block/block_reduce.cuh>"},
      {"#include <mma.h>", "<mma.h>"},
      {"__global__ void k() { asm volatile(\"nop\"); }", "inline PTX (asm)"},
      {"__global__ void k() { k<<<1, 1>>>(); }", "launches with <<<>>>"},
      {"__global__ void __cluster_dims__(2) k() {}", "__cluster_dims__"},
      {"__global__ void k(cudaTextureObject_t texture) {}", "cudaTextureObject_t"},
      {"__global__ void k(unsigned* out) { *out = __shfl_down(1, 1); }", "__shfl_down"},
  };
  for (const auto& [text, name] : cases) {
    EXPECT_THAT(building({"\n" + text}),
                throws<CompileError>("kernel.cu:2: the CPU device lacks " + name, "on a GPU"));
  }
}

}  // namespace
}  // namespace abreast::detail::cpu
