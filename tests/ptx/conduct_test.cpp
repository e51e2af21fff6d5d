#include <fmt/core.h>
#include <gtest/gtest.h>

#include "compile/compiler.hpp"

namespace abreast::detail {
namespace {

ptx::Conduct conduct_in(const std::string& body) {
  return conduct_of(
      read_ptx(
          fmt::format(".version 8.0 .target sm_90 .address_size 64 .extern .func vprintf(); "
                      ".entry k(.param .u64 a, .param .f32 gain) {{ .reg .b64 %a; .reg .b32 %r, %x, %y, %z; "
                      "ld.param.u64 %a, [a]; {} ret; }}",
                      body),
          ""),
      "k");
}

TEST(Conduct, AKernelThatCouldSignalOrWaitCommunicates) {
  for (const char* body :
       {"ld.volatile.global.u32 %r, [%a];", "st.volatile.u32 [%a], %r;", "ld.acquire.gpu.u32 %r, [%a];",
        "ld.global.cv.u32 %r, [%a];", "atom.global.cas.b32 %r, [%a], 0, 1;", "red.global.add.u32 [%a], 1;",
        "membar.sys;", "fence.sc.gpu;", "call.uni vprintf, ();"})
    EXPECT_TRUE(conduct_in(body).communicates) << body;
  for (const char* body : {"st.global.u32 [%a], %r;", "ld.volatile.shared.u32 %r, [%a];",
                           "atom.shared.add.u32 %r, [%a], 1;", "red.global.add.f32 [%a], %x;", "bar.sync 0;"})
    EXPECT_FALSE(conduct_in(body).communicates) << body;
}

TEST(Conduct, RoundingIsOpenWhereAnUnroundedProductReachesAnUnroundedSum) {
  for (const char* body :
       {"mul.f32 %x, %y, %y; add.f32 %z, %x, %y;",
        "mul.ftz.f32 %x, %y, %y; neg.f32 %r, %x; sub.f32 %z, %y, %r;",
        "div.approx.f32 %x, %y, %z; add.f32 %z, %x, %y;",
        "mul.f32 %x, %y, %y; st.local.f32 [%a], %x; ld.local.f32 %r, [%a]; add.f32 %z, %r, %y;"})
    EXPECT_TRUE(conduct_in(body).leaves_rounding_open) << body;
  for (const char* body :
       {"add.f32 %x, %y, %y; mul.f32 %z, %x, %y;", "mul.rn.f32 %x, %y, %y; add.f32 %z, %x, %y;",
        "mul.f32 %x, %y, %y; fma.rn.f32 %z, %y, %y, %x;", "mul.lo.s32 %x, %y, %y; add.s32 %z, %x, %y;",
        "mul.f32 %x, %y, %y; st.global.f32 [%a], %x; ld.param.f32 %r, [gain]; add.f32 %z, %r, %y;"})
    EXPECT_FALSE(conduct_in(body).leaves_rounding_open) << body;
}

TEST(Conduct, AKernelStepsBackWhereADifferenceReachesAnAddress) {
  for (const char* body : {"st.global.u32 [%a+-4], %r;", "sub.s64 %a, %a, 4; st.u32 [%a], %r;",
                           "not.b32 %x, %r; mad.wide.s32 %a, %x, 4, %a; ld.global.u32 %r, [%a];",
                           "mul.wide.s32 %x, %r, -4; add.s64 %a, %a, %x; red.global.add.f32 [%a], %y;"})
    EXPECT_TRUE(conduct_in(body).steps_back) << body;
  for (const char* body :
       {"st.global.u32 [%a+4], %r;", "sub.s32 %x, %r, 1; st.global.u32 [%a], %x;",
        "and.b64 %a, %a, -16; st.global.u32 [%a], %r;", "sub.s32 %x, %r, 4; st.shared.u32 [%x], %r;"})
    EXPECT_FALSE(conduct_in(body).steps_back) << body;
}

}  // namespace
}  // namespace abreast::detail
