#include <gmock/gmock.h>

#include <fstream>
#include <iterator>

#include "compile/options.hpp"
#include "ptx/fatbin_index.hpp"

namespace abreast::detail::ptx {
namespace {

using ::testing::HasSubstr;
using Missing = FatbinIndex::Missing;

// nvcc 13.0 made these from a kernel named twice, with -fatbin -arch=compute_90 -Xptxas --fmad=false
// -maxrregcount=40 and each --compress-mode.
std::string file_of(const std::string& mode) {
  std::ifstream file(ABREAST_ROOT "/tests/fuzz/" + mode + ".fatbin", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST(Fatbin, NvccsAreReadInEachPacking) {
  for (const auto& [name, packing] :
       {std::pair("none", FatbinEntry::Packing::none), std::pair("speed", FatbinEntry::Packing::lz4),
        std::pair("size", FatbinEntry::Packing::zstd)}) {
    const std::string bytes = file_of(name);
    const Fatbin fatbin = read_fatbin(bytes).value();
    EXPECT_EQ(std::ranges::find(fatbin, true, &FatbinEntry::is_ptx)->packing, packing);
    const auto found = std::get<FatbinIndex::Found>(FatbinIndex({fatbin}).find("twice", {90, 90}));
    EXPECT_THAT(found.ptx, ::testing::AllOf(HasSubstr(".entry twice("), ::testing::EndsWith("\n")));
    EXPECT_THAT(read_assembler_options(found.assembler_options),
                ::testing::UnorderedElementsAre("-Xptxas=--fmad=false", "-maxrregcount=40"));
    for (std::size_t size = 0; size < bytes.size(); ++size)
      EXPECT_FALSE(read_fatbin(bytes.substr(0, size))) << size;
  }
}

Fatbin with(std::string_view contents, bool is_ptx = true) {
  return {{.is_ptx = is_ptx, .architecture = 90, .packed = contents}};
}

TEST(Fatbin, AKernelIsFoundOnlyIfEveryOneOfItsNameIsTheSame) {
  const Fatbin own = with(".entry k() { $L__BB0_1: bra $L__BB0_1; }");
  const auto beside = [&](const Fatbin& other) { return FatbinIndex({own, other}).find("k", {90, 90}); };
  EXPECT_EQ(beside(with(".entry j() { ret; } .entry k() { $L__BB1_1: bra $L__BB1_1; }")).index(), 0);
  EXPECT_EQ(beside(with(".entry k2() { ret; }")).index(), 0);
  EXPECT_EQ(std::get<Missing>(beside(with(".entry k() { ret; }"))), Missing::several_kernels_of_its_name);
  EXPECT_EQ(std::get<Missing>(beside(with({"\177ELF.text.k\0.text.j", 19}, false))), Missing::no_ptx);
  EXPECT_EQ(std::get<Missing>(FatbinIndex({own}).find("k", {100, 100})), Missing::no_ptx);
}

TEST(Fatbin, AVariantsMachineCodeIsNotGivenThePlainPtx) {
  const FatbinEntry plain{.is_ptx = true, .architecture = 90, .packed = ".entry k() { ret; }"};
  const FatbinEntry own{.is_ptx = true, .architecture = 90, .variant = 'a', .packed = ".entry k() { exit; }"};
  const FatbinEntry cubin{.architecture = 90, .variant = 'a'};
  EXPECT_EQ(std::get<Missing>(FatbinIndex({{plain, cubin}}).find("k", {90, 90})), Missing::no_ptx);
  EXPECT_EQ(std::get<0>(FatbinIndex({{plain, cubin}}).find("k", {90, 100})).ptx, plain.packed);
  EXPECT_EQ(std::get<0>(FatbinIndex({{plain, own, cubin}}).find("k", {90, 90})).ptx, own.packed);
}

}  // namespace
}  // namespace abreast::detail::ptx
