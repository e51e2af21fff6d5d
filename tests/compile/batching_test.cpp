#include <gmock/gmock.h>

#include <random>
#include <set>

#include "compile/batch_rewrite.hpp"
#include "compile/batch_rules.hpp"
#include "compile/compiler.hpp"
#include "compile/ptx_interpreter.hpp"
#include "kernels/batching/corpus.hpp"

namespace abreast::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string heading = ".version 8.0 .target sm_90 .address_size 64\n";

std::string outcome(const CompiledModule& module, std::string_view symbol, int architecture) {
  const auto twin = compile_batched(module, symbol, {architecture, 0}, DiskCache(""));
  if (const auto* refusal = std::get_if<Unbatchable>(&twin)) return refusal->reason;
  return std::get<BatchedKernel>(twin).image.starts_with("\177ELF") ? std::string(corpus::batches)
                                                                    : "no cubin";
}

std::string twin_text(const std::string& text, std::string_view symbol) {
  const ptx::Module module(text);
  const ptx::Function& kernel = *module.function(symbol);
  return ptx::rewrite_for_batching(module, ptx::reach_of(module, kernel), ptx::layout_for(kernel));
}

CompiledModule compile_corpus(std::string_view file, int architecture,
                              std::vector<std::string> options = {}) {
  std::vector<std::string> instantiations;
  for (const corpus::Entry& entry : corpus::entries) {
    if (entry.file == file && entry.kernel.ends_with('>')) instantiations.emplace_back(entry.kernel);
  }
  const Source source{std::string(corpus::source_text(file)), std::string(file), std::move(options)};
  return compile_module(source, instantiations, {architecture, 0}, DiskCache::from_environment());
}

void expect_listed_outcomes(std::string_view file, const CompiledModule& module, int architecture) {
  for (const KernelDescription& kernel : module.kernels) {
    const auto* entry = std::ranges::find(corpus::entries, kernel.name, &corpus::Entry::kernel);
    ASSERT_NE(entry, corpus::entries.end()) << kernel.name;
    EXPECT_THAT(outcome(module, kernel.symbol, architecture), HasSubstr(entry->outcome)) << kernel.name;
    EXPECT_EQ(kernel.signature.size, entry->takes_coefficients ? 24 + sizeof(corpus::Coefficients) : 20);
    EXPECT_EQ(kernel.synchronises_grid, kernel.name == "grid_barrier");
  }
  EXPECT_EQ(module.kernels.size(), std::ranges::count(corpus::entries, file, &corpus::Entry::file)) << file;
}

class Corpus : public testing::TestWithParam<int> {};

TEST_P(Corpus, AssemblesOrFallsBackAsListed) {
  std::set<std::string_view> files;
  for (const corpus::Entry& entry : corpus::entries) files.insert(entry.file);
  for (const std::string_view file : files) {
    expect_listed_outcomes(file, compile_corpus(file, GetParam()), GetParam());
  }
}

INSTANTIATE_TEST_SUITE_P(Sm, Corpus, testing::Values(75, 80, 86, 89, 90, 100, 120),
                         testing::PrintToStringParamName());

TEST(Twin, SurvivesLineInformationButNotDebugging) {
  expect_listed_outcomes("calls.cu", compile_corpus("calls.cu", 90, {"-lineinfo"}), 90);
  EXPECT_THAT(outcome(compile_corpus("indices.cu", 90, {"-G"}), "unmangled", 90), HasSubstr("debugging"));
}

TEST(Twin, KeepsItsBoundsAndOnlyWhatItReaches) {
  EXPECT_THAT(twin_text(compile_corpus("indices.cu", 90).ptx, "_Z13launch_boundsPKfPfi"),
              testing::AllOf(HasSubstr(".maxntid 1024"), HasSubstr(".minnctapersm 2")));
  const std::string text = twin_text(compile_corpus("fallbacks.cu", 90).ptx, "_Z9neighbourPKfPfi");
  const ptx::Module twin(text);
  EXPECT_THAT(twin.variables, testing::IsEmpty());
  EXPECT_EQ(twin.functions.size(), 3);
  // The prologue alone reads the launch's own grid.
  EXPECT_EQ(std::ranges::count(twin.tokens, "%ctaid", &ptx::Token::text), 1);
  EXPECT_FALSE(ptx::contains(twin.tokens, "%nctaid"));
}

TEST(Twin, HasNoCopyOfAVariable) {
  const std::string text = twin_text(compile_corpus("variables.cu", 90).ptx, "_Z19constant_by_addressPKfPfi");
  const ptx::Module twin(text);
  ASSERT_EQ(twin.variables.size(), 1);
  EXPECT_EQ(twin.variables[0].name, "abreast_links");
  EXPECT_THAT(text, Not(HasSubstr("ld.const.f32")));
}

TEST(Twin, GivesEveryBlockItsMembersGridAndArguments) {
  const std::string original =
      heading + R"(.entry k(.param .u8 tag, .param .align 8 .b8 pair[16], .param .u16 last) {
    .reg .b32 x, y, z, nx, ny, nz, a, c; .reg .b64 at, b;
    mov.u32 x, %ctaid.x; mov.u32 y, %ctaid.y; mov.u32 z, %ctaid.z;
    mov.u32 nx, %nctaid.x; mov.u32 ny, %nctaid.y; mov.u32 nz, %nctaid.z;
    ld.param.u8 a, [tag]; mov.u64 at, pair; ld.param.u64 b, [at+8]; ld.param.u16 c, [last];
    ret; })";
  const BatchLayout layout = ptx::layout_for(ptx::Module(original).functions.at(0));
  const std::string text = twin_text(original, "k");
  const ptx::Module twin(text);
  const std::vector<std::vector<Dim3>> choices{{1},
                                               {5},
                                               {6, {2, 3}, {1, 2, 3}},
                                               {1, 2, 7},
                                               {3, {2, 2, 2}, {1, 5}, {1, 1, 4}, {3, 4, 2}},
                                               {1, {300, 65535}, {2, 3, 65535}}};

  std::mt19937 random(1);
  for (const std::vector<Dim3>& grids : choices) {
    for (const std::uint32_t members : {1U, 2U, 3U, 7U, 64U, layout.capacity}) {
      std::vector<std::byte> bytes(layout.table_size, std::byte{0xAB});
      BatchTable table(layout, bytes);
      std::vector<Dim3> added;
      for (std::uint64_t member = 0; member < members; ++member) {
        const std::array<std::uint64_t, 4> arguments{member, 0, ~member, member + 1000};
        table.add(added.emplace_back(grids[random() % grids.size()]),
                  std::as_bytes(std::span(arguments)).first(26));
      }
      const std::uint32_t total = table.finish();

      std::uint64_t first = 0;
      for (std::uint64_t member = 0; member < members; first += added[member++].count()) {
        const Dim3 grid = added[member];
        for (const std::uint64_t block : {std::uint64_t{0}, random() % grid.count(), grid.count() - 1}) {
          auto seen = ptx::Interpreter(twin.functions.at(0), bytes, static_cast<std::uint32_t>(first + block))
                          .registers;
          ASSERT_EQ((std::array{seen["x"], seen["y"], seen["z"], seen["a"], seen["b"], seen["c"]}),
                    (std::array{block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y, member,
                                ~member, member + 1000}));
          ASSERT_EQ(Dim3(seen["nx"], seen["ny"], seen["nz"]), grid);
        }
      }
      EXPECT_EQ(total, first);
    }
  }
}

TEST(Twin, IsRefusedWithAReason) {
  struct Case {
    std::string body;
    std::string reason;
    std::string before{};
    std::string kernel = "k(.param .u64 p)";
  };
  for (const Case& each : std::vector<Case>{
           {"", "batches"},
           {"", "batches", "", "k"},
           {"mov.u64 %d, %gridid;", "special register %gridid"},
           {".loc 1 2 3 mov.u32 %r, %envreg3;", "special register %envreg3"},
           {"mov.u32 %r, %total_smem_size;", "special register %total_smem_size"},
           {"@!%is_explicit_cluster ret;", "%is_explicit_cluster"},
           {"mov.v4.u32 {%r, %r, %r, %r}, %ctaid;", "other than by .x"},
           {"mov.u32 %r, %clusterid.x;", "clusters"},
           {"barrier.cluster.arrive;", "clusters"},
           {"", "clusters", "", "k() .reqnctapercluster 2"},
           {"griddepcontrol.wait;", "instruction griddepcontrol"},
           {"next: frobnicate;", "instruction frobnicate"},
           {"txq.width.b32 %r, [%d];", "texture"},
           {"mov.u64 %d, t;", "texture", ".global .texref t;"},
           {"ld.global.u32 %r, [b];", "batches", ".global .u32 a = 1, b;"},
           {"ld.global.u32 %r, [v1];", "batches", ".global .u32 v<2>;"},
           {".global .u32 inside; ld.global.u32 %r, [inside];", "directive .global"},
           {"ld.u32 %r, [a];", "variable a in a ld", ".global .u32 a;"},
           {"ld.global.u32 %r, a[1];", "variable a in a ld", ".global .u32 a[2];"},
           {"mov.u32 %r, a;", "variable a in a mov", ".const .u32 a;"},
           {"{ .reg .b64 a; mov.u64 %d, a; }", "variable a", ".global .u32 a;"},
           {"mov.u64 %d, a; cvta.to.const.u64 %d, %d;", "constant memory", ".const .u32 a;"},
           {"ld.global.u64 %d, [b];", "address of the variable a", ".const .u32 a; .global .u64 b = a;"},
           {"ld.global.u64 %d, [b];", "batches", ".const .u32 a; .global .u64 b = generic(a);"},
           {"mov.u64 %d, __cudart_t;", "address of the variable a",
            ".global .u32 a; .global .u64 __cudart_t = generic(a);"},
           {"call cudaLaunchDeviceV2;", "launches kernels", ".extern .func cudaLaunchDeviceV2;"},
           {"call other;", "calls other", ".extern .func other;"},
           {"shape: .callprototype _ (); call %d, (), shape;", "function pointer"},
           {"call f;", "directive .alias", ".func g { ret; } .func f; .alias f, g;"},
           {"{ .reg .b64 p; ld.param.u64 %d, [p]; }", "second p"},
           {"mov.u32 %r, p;", "parameter p"},
           {"call f, (p);", "parameter p", ".func f(.param .u64 q) { ret; }"},
           {"", "aligned to 64", "", "k(.param .align 64 .b8 p[128])"},
           {"", "not plain data", "", "k(.param .u64 .ptr .shared p)"},
           {"", "2048 bytes of arguments", "", "k(.param .b8 p[2048])"},
           {".reg .b32 %abreast_batch_block;", "name that starts with"},
           {".reg .b16 h; mov.u16 h, %ctaid.x;", "did not assemble"},
           {"{", "cut off"},
           {"", "no PTX", "", "other()"},
       }) {
    CompiledModule module;
    module.ptx = heading + each.before + ".entry " + each.kernel + "{ .reg .b32 %r; .reg .b64 %d;\n" +
                 each.body + "\nret; }";
    EXPECT_THAT(outcome(module, "k", 90), HasSubstr(each.reason)) << module.ptx;
  }
}

TEST(Tokens, SplitAtDotsAndSkipComments) {
  std::vector<std::string_view> texts;
  for (const ptx::Token& token :
       ptx::tokenise("@!%p ld.shared::cta.f32%f,[a$1+-1.5]/* ; */;// x\nL:\"a\\\"//\" 5 % 2 /*")) {
    texts.push_back(token.text);
  }
  EXPECT_THAT(texts, ElementsAre("@", "!", "%p", "ld", ".shared::cta", ".f32", "%f", ",", "[", "a$1", "+",
                                 "-", "1.5", "]", ";", "L", ":", "\"a\\\"//\"", "5", "%", "2"));
}

TEST(Tokens, DamagedPtxIsReadOrRefused) {
  const std::string_view whole = corpus::source_text("terse.ptx");
  int refused = 0;
  int rewritten = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    for (const std::string& text : {std::string(whole.substr(0, at)), std::string(whole).erase(at, 1)}) {
      try {
        const ptx::Module module(text);
        const ptx::Function* kernel = module.function("terse");
        if (!kernel || ptx::obstacle_to_batching(module, ptx::reach_of(module, *kernel))) continue;
        EXPECT_THAT(twin_text(text, "terse"), Not(HasSubstr("%nctaid")));
        ++rewritten;
      } catch (const CompileError&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_GT(rewritten, 0);
}

}  // namespace
}  // namespace abreast::detail
