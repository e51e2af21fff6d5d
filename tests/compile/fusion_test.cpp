#include <gmock/gmock.h>

#include <deque>

#include "compile/compiler.hpp"
#include "compile/fusion_rewrite.hpp"
#include "compile/fusion_rules.hpp"
#include "kernels/batching/corpus.hpp"

namespace abreast::detail {
namespace {

using testing::HasSubstr;
using testing::Not;
using Block = Fusability::Block;

struct Member final : DeviceKernel {
  Member(const corpus::Entry& entry, Target gpu) {
    std::vector<std::string> instantiations;
    if (entry.kernel.ends_with('>')) instantiations.emplace_back(entry.kernel);
    module =
        compile_module({std::string(corpus::source_text(entry.file)), std::string(entry.file), {"-lineinfo"}},
                       instantiations, gpu, DiskCache::from_environment());
    description = *std::ranges::find(module.kernels, entry.kernel, &KernelDescription::name);
    const ptx::Module parsed(module.ptx);
    fusability = ptx::fusability_of(ptx::reach_of(parsed, *parsed.function(description.symbol)));
  }

  std::uint64_t resident_blocks(Dim3 /*block*/, std::uint32_t /*shared_bytes*/) const override { return 1; }

  CompiledModule module;
};

std::vector<const CompiledModule*> modules_of(const Fusion& fusion) {
  std::vector<const CompiledModule*> modules;
  for (const Fusion::Stage& stage : fusion.stages())
    modules.push_back(&static_cast<const Member*>(stage.kernel)->module);
  return modules;
}

class FusedCorpus : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Sm, FusedCorpus, testing::Values(75, 90, 120), testing::PrintToStringParamName());

TEST_P(FusedCorpus, AssemblesInFewFusionsOrIsRefusedAsListed) {
  const Target gpu{GetParam(), 0};
  std::deque<Member> members;
  std::vector<Fusion> fusions;
  for (const corpus::Entry& entry : corpus::entries) {
    if (entry.outcome != corpus::batches) continue;
    const Member& member = members.emplace_back(entry, gpu);
    const auto own = Fusion::of({&member, 1, entry.block});
    EXPECT_EQ(own.has_value(), entry.why_not_fused.empty())
        << entry.kernel << ' ' << member.fusability.obstacle;
    EXPECT_THAT(member.fusability.obstacle, HasSubstr(entry.why_not_fused));
    if (own && std::ranges::none_of(fusions, [&](Fusion& each) { return each.absorb(*own); }))
      fusions.push_back(*own);
  }
  EXPECT_LE(fusions.size(), 8);
  for (const Fusion& fusion : fusions) {
    EXPECT_THAT(compile_fused(fusion, modules_of(fusion), gpu, DiskCache::from_environment()),
                testing::StartsWith("\177ELF"));
  }
}

TEST(Fused, ReadsNothingThroughTheCacheForUnchangingMemory) {
  for (const std::string_view kernel : {"cached_input", "constant_data"}) {
    const Member member(*std::ranges::find(corpus::entries, kernel, &corpus::Entry::kernel), {90, 0});
    const std::string_view original = member.module.ptx;
    ASSERT_THAT(member.module.ptx, HasSubstr(kernel == "cached_input" ? "ld.global.nc" : "ld.const.f32"));
    EXPECT_THAT(
        ptx::rewrite_for_fusion(*Fusion::of({&member, 1, 64}), {&original, 1}),
        testing::AllOf(Not(HasSubstr(".nc")), Not(HasSubstr("ld.const.f32")), Not(HasSubstr("%ntid"))));
  }
}

Fusability fusability_of(const std::string& body, const std::string& before = "") {
  const std::string text = ".version 8.0 .target sm_90 .address_size 64 " + before +
                           ".entry k(.param .u32 n) { .reg .b32 %t, %n, %r; .reg .pred %p, %q;"
                           "mov.u32 %t, %tid.x; ld.param.u32 %n, [n];" +
                           body + " end: ret; }";
  const ptx::Module module(text);
  return ptx::fusability_of(ptx::reach_of(module, *module.function("k")));
}

TEST(Fused, OnlyWhereNoThreadCanSkipAMeeting) {
  const std::string shuffle = "shfl.sync.idx.b32 %r, %t, 0, 31, -1;";
  for (const auto& [body, expected] : std::vector<std::pair<std::string, Block>>{
           {"setp.ge.u32 %p, %t, %n; @%p ret;", Block::any},
           {"mov.u32 %r, %laneid;", Block::own},
           {"bar.sync 0; setp.ge.u32 %p, %t, %n; @%p ret;", Block::own},
           {"setp.ge.u32 %p, %t, %n; @%p bra on; mov.u32 %r, 1; on: bar.sync 0;", Block::own},
           {"setp.eq.u32 %p, %n, 0; @%p ret; bar.sync 0;", Block::own},
           {"again: bar.sync 0; shr.u32 %n, %n, 1; setp.ne.u32 %p, %n, 0; @%p bra again;", Block::own},
           {"again: setp.lt.u32 %q, %t, %n; bar.red.or.pred %p, 0, %q; @%p bra again;", Block::own},
           {"setp.ge.u32 %p, %t, %n; @%p ret; bar.sync 0;", Block::none},
           {"setp.ge.u32 %p, %t, %n; @%p exit; bar.sync 0;", Block::none},
           {"setp.ge.u32 %p, %t, %n; @%p bra end; bar.sync 0;", Block::none},
           {"setp.ge.u32 %p, %t, %n; @%p bar.sync 0;", Block::none},
           {"setp.ge.u32 %p, %t, 32; @%p ret; bar.sync 0;", Block::none},
           {"again: bar.sync 0; add.u32 %t, %t, 32; setp.lt.u32 %p, %t, %n; @%p bra again;", Block::none},
           // The count differs only by which way each thread went.
           {"setp.eq.u32 %p, %t, 0; @%p bra on; mov.u32 %n, 0; on: setp.eq.u32 %q, %n, 0; @%q ret; bar.sync "
            "0;",
            Block::none},
           {"ld.shared.u32 %r, [0]; setp.eq.u32 %p, %r, 0; @%p ret; bar.sync 0;", Block::none},
           {"list: .branchtargets on, end; brx.idx %t, list; on: bar.sync 0;", Block::none},
           {"setp.eq.u32 %p, %t, 0; @%p ret; ever: bar.sync 0; bra ever;", Block::none},
           {"bar.sync 1, 64;", Block::none},
           {shuffle, Block::own},
           {"setp.ge.u32 %p, %t, 64; @%p ret;" + shuffle, Block::own_in_whole_rows},
           {"setp.gt.u32 %p, %t, 31; @%p ret;" + shuffle, Block::own_in_whole_rows},
           {"shr.u32 %r, %t, 5; setp.ne.u32 %p, %r, %n; @%p ret; bar.warp.sync -1;",
            Block::own_in_whole_rows},
           {"setp.gt.u32 %p, %t, 32; @%p ret;" + shuffle, Block::none},
           {"shr.u32 %r, %t, 4; setp.ne.u32 %p, %r, 0; @%p ret; bar.warp.sync -1;", Block::none},
           {"add.u32 %t, %t, 1; setp.ge.u32 %p, %t, 32; @%p ret;" + shuffle, Block::none},
           {"cp.async.commit_group;", Block::none},
       }) {
    const Fusability found = fusability_of(body);
    EXPECT_EQ(found.block, expected) << body;
    EXPECT_EQ(found.obstacle.empty(), expected != Block::none) << body;
  }
  EXPECT_THAT(fusability_of("call f;", ".func f { exit; }").obstacle, HasSubstr("not inlined"));
  EXPECT_THAT(fusability_of("call f;", ".func f { bar.sync 0; ret; }").obstacle, HasSubstr("not inlined"));
}

}  // namespace
}  // namespace abreast::detail
