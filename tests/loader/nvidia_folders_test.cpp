#include "loader/nvidia_folders.hpp"

#include <gmock/gmock.h>

#include "abreast/error.hpp"
#include "loader/cublas.hpp"
#include "loader/cupti.hpp"
#include "loader/jit_link.hpp"
#include "loader/nvrtc.hpp"
#include "loader/scratch.hpp"

namespace abreast::detail {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

class OnlyFolder : public testing::Test {
 protected:
  scratch::Folder root;
  scratch::Setting setting{"ABREAST_CUDA_ROOT", root.path().c_str()};
};

TEST_F(OnlyFolder, GivesTheNewestCudaThatTheDriverLoads) {
  const auto twelve = root.write("lib64/libnvrtc.so.12", "12");
  EXPECT_EQ(find_nvrtc(13000).path, twelve);
  const auto thirteen = root.write("lib/libnvrtc.so.13", "13");
  EXPECT_EQ(find_nvrtc(13000).path, thirteen);
  EXPECT_EQ(find_nvrtc(14020).path, thirteen);
  EXPECT_EQ(find_nvrtc(12080).path, twelve);
  EXPECT_NE(find_nvrtc(13000).identity, find_nvrtc(12080).identity);
}

TEST_F(OnlyFolder, NamesTheExtraThatFitsTheDriver) {
  const auto says = [](int driver, const auto&... parts) {
    EXPECT_THAT([&] { find_nvrtc(driver); }, ThrowsMessage<DeviceError>(AllOf(parts...))) << driver;
  };
  for (const int driver : {13000, 14010})
    says(driver, HasSubstr(root.path()), HasSubstr("pip install \".[cuda]\""), Not(HasSubstr(".[cuda12]")));
  for (const int driver : {12040, 12090})
    says(driver, HasSubstr("pip install \".[cuda12]\""), Not(HasSubstr(".[cuda]")), Not(HasSubstr("13's")));
  says(0, HasSubstr(".[cuda]"), HasSubstr(".[cuda12]"));
  says(11080, HasSubstr("supports CUDA 11.8"), HasSubstr("driver 550"));
  EXPECT_FALSE(find_jit_link(13000));

  const auto wrong = root.write("cu13/lib/libnvrtc.so.13", "");
  says(12040, HasSubstr(wrong.string() + " is CUDA 13's"), HasSubstr(".[cuda12]"));
}

TEST_F(OnlyFolder, KeepsTheTwoExtrasApart) {
  for (const char* file :
       {"cuda_nvrtc/lib/libnvrtc.so.12", "nvjitlink/lib/libnvJitLink.so.12", "cuda_cupti/lib/libcupti.so.12",
        "cublas/lib/libcublas.so.12", "cu13/lib/libnvrtc.so.13", "cu13/lib/libnvJitLink.so.13",
        "cu13/lib/libcupti.so.13", "cu13/lib/libcublas.so.13", "cuda_runtime/include/cuda_fp16.h",
        "cuda_nvcc/include/crt/mma.h", "cuda_cccl/include/cub/version.cuh"})
    root.write(file, "");
  for (const char* name : {"nvrtc", "nvJitLink", "cupti", "cublas"}) {
    EXPECT_EQ(require_nvidia_library(name, 12040).major_version, 12);
    EXPECT_EQ(require_nvidia_library(name, 13000).major_version, 13);
  }
  EXPECT_THAT(include_folders_for(find_nvrtc(12040)),
              ElementsAre(root.path() / "cuda_runtime/include", root.path() / "cuda_nvcc/include",
                          root.path() / "cuda_cccl/include"));
  EXPECT_THAT(include_folders_for(find_nvrtc(13000)), ElementsAre());
  root.write("cu13/include/cuda_fp16.h", "");
  EXPECT_THAT(missing_headers(include_folders_for(find_nvrtc(13000))),
              ElementsAre("crt/mma.h", "cub/version.cuh"));
}

TEST_F(OnlyFolder, NamesALibraryThatIsBroken) {
  const auto broken = root.write("lib/libnvrtc.so.13", "not a library");
  EXPECT_THAT([] { open_nvrtc(find_nvrtc(13000)); }, ThrowsMessage<DeviceError>(HasSubstr(broken)));
}

TEST_F(OnlyFolder, FindsHeadersBesideALibrary) {
  root.write("lib/libnvrtc.so.13", "");
  EXPECT_THAT(include_folders_for(find_nvrtc(0)), ElementsAre());
  root.write("include/cuda_fp16.h", "");
  root.write("include/cccl/cub/version.cuh", "");
  EXPECT_THAT(include_folders_for(find_nvrtc(0)),
              ElementsAre(root.path() / "include", root.path() / "include/cccl"));
}

TEST(NvidiaFolders, AnAddedWheelComesFirstAndBringsItsSiblingsHeaders) {
  const scratch::Setting unset("ABREAST_CUDA_ROOT", nullptr);
  const scratch::Folder wheels;
  const auto library = wheels.write("cuda_nvrtc/lib/libnvrtc.so.12", "");
  const auto runtime = wheels.write("cuda_runtime/include/cuda_fp16.h", "");
  add_nvidia_folder(wheels.path());
  EXPECT_EQ(find_nvrtc(12000).path, library);
  EXPECT_THAT(include_folders_for(find_nvrtc(12000)), ElementsAre(runtime.parent_path()));

  const scratch::Folder toolkit;
  toolkit.write("lib64/libnvrtc.so.12", "");
  toolkit.write("include/cub/version.cuh", "");
  add_nvidia_folder(toolkit.path());
  EXPECT_THAT(include_folders_for(find_nvrtc(12000)),
              ElementsAre(runtime.parent_path(), toolkit.path() / "include"));

  // As in a virtual environment that takes PyTorch from the system.
  const scratch::Folder other_wheels;
  other_wheels.write("cuda_nvcc/include/crt/mma.h", "");
  add_nvidia_folder(other_wheels.path());
  EXPECT_THAT(missing_headers(include_folders_for(find_nvrtc(12000))), ElementsAre());
}

TEST(NvidiaFolders, TheRealLibrariesOpenOnce) {
  const NvidiaLibrary library = find_nvrtc(0);
  int major = 0;
  int minor = 0;
  ASSERT_EQ(open_nvrtc(library).version(&major, &minor), NVRTC_SUCCESS);
  EXPECT_EQ(major, library.major_version);
  EXPECT_EQ(&open_nvrtc(library), &open_nvrtc(library));
  EXPECT_NE(open_jit_link(find_jit_link(0).value()).create, nullptr);
}

TEST(NvidiaFolders, TheRealCuptiOpens) { EXPECT_GE(open_cupti(find_cupti(0)).version, 18); }

// A build may have no cuBLAS. tests/install runs this with the extras' wheels.
TEST(NvidiaFolders, TheRealCublasOpens) {
  if (!find_nvidia_library("cublas", 0)) GTEST_SKIP() << "There is no cuBLAS.";
  EXPECT_STREQ(open_cublas(0).status_string(0), "success");
}

}  // namespace
}  // namespace abreast::detail
