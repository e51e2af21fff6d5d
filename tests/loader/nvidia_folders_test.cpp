#include "loader/nvidia_folders.hpp"

#include <gmock/gmock.h>

#include "abreast/error.hpp"
#include "loader/jit_link.hpp"
#include "loader/nvrtc.hpp"
#include "loader/scratch.hpp"

namespace abreast::detail {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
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

TEST_F(OnlyFolder, SaysHowToInstallWhatIsMissing) {
  EXPECT_THAT(
      [] { find_nvrtc(13000); },
      ThrowsMessage<DeviceError>(AllOf(HasSubstr(root.path()), HasSubstr("pip install nvidia-cuda-nvrtc"))));
  EXPECT_THAT([] { find_nvrtc(12040); }, ThrowsMessage<DeviceError>(HasSubstr("nvidia-cuda-nvrtc-cu12")));
  EXPECT_THAT([] { find_nvrtc(11080); }, ThrowsMessage<DeviceError>(HasSubstr("supports CUDA 11.8")));
  EXPECT_FALSE(find_jit_link(13000));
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
  add_nvidia_folder(wheels.path() / "cuda_nvrtc");
  EXPECT_EQ(find_nvrtc(12000).path, library);
  EXPECT_THAT(include_folders_for(find_nvrtc(12000)), ElementsAre(runtime.parent_path()));

  const scratch::Folder toolkit;
  toolkit.write("lib64/libnvrtc.so.12", "");
  toolkit.write("include/cub/version.cuh", "");
  add_nvidia_folder(toolkit.path());
  EXPECT_THAT(include_folders_for(find_nvrtc(12000)),
              ElementsAre(runtime.parent_path(), toolkit.path() / "include"));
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

}  // namespace
}  // namespace abreast::detail
