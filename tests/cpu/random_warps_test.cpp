// Random warp-synchronous programs, against a model that runs each statement for all active lanes at once.

#include <fmt/format.h>

#include <array>
#include <bit>
#include <functional>
#include <random>

#include "cpu/launching.hpp"

namespace abreast::detail::cpu {
namespace {

struct WarpModel {
  std::array<unsigned, 32> memory{};
  unsigned broken = 0;     // lanes that have left the innermost loop
  unsigned continued = 0;  // or its present turn
  unsigned turn = 0;
};

struct WarpCode {
  std::string text;
  std::function<void(WarpModel&, unsigned lanes)> run;
};

class WarpPrograms {
 public:
  explicit WarpPrograms(unsigned seed) : random_(seed) {}

  WarpCode block(int depth, bool in_loop) {
    std::vector<WarpCode> parts(1 + below(3));
    std::string text;
    for (WarpCode& part : parts) text += (part = statement(depth, in_loop)).text;
    return {"{" + text + "}\n", [parts](WarpModel& model, unsigned lanes) {
              for (const WarpCode& part : parts) part.run(model, lanes & ~model.broken & ~model.continued);
            }};
  }

  std::string functions;

 private:
  unsigned below(unsigned end) { return random_() % end; }

  WarpCode statement(int depth, bool in_loop) {
    switch (depth == 0 ? 0 : below(6)) {
      case 1:
        return branch(depth, in_loop);
      case 2:
      case 3:
        return loop(depth);
      case 4:
        return call(depth);
      case 5:
        return in_loop ? jump() : update();
      default:
        return update();
    }
  }

  WarpCode update() {
    const unsigned to = below(32);
    const unsigned from = below(32);
    return {fmt::format("v[t ^ {0}] = 3 * v[t ^ {0}] + v[(t + {1}) % 32] + t;\n", to, from),
            [=](WarpModel& model, unsigned lanes) {
              const auto old = model.memory;
              for (unsigned t = 0; t < 32; ++t) {
                if (lanes >> t & 1) model.memory[t ^ to] = 3 * old[t ^ to] + old[(t + from) % 32] + t;
              }
            }};
  }

  // Other lanes are chosen at each turn.
  static std::string chosen(unsigned pattern) { return fmt::format("({}u >> (t + i) % 32 & 1)", pattern); }
  static unsigned chosen(unsigned pattern, const WarpModel& model) {
    return std::rotr(pattern, static_cast<int>(model.turn));
  }

  WarpCode branch(int depth, bool in_loop) {
    const unsigned pattern = random_();
    const WarpCode yes = block(depth - 1, in_loop);
    const WarpCode no = below(2) ? block(depth - 1, in_loop) : WarpCode{"", [](WarpModel&, unsigned) {}};
    return {"if " + chosen(pattern) + yes.text + (no.text.empty() ? "" : "else" + no.text),
            [=](WarpModel& model, unsigned lanes) {
              yes.run(model, lanes & chosen(pattern, model));
              no.run(model, lanes & ~chosen(pattern, model));
            }};
  }

  WarpCode jump() {
    const unsigned pattern = random_();
    const bool breaks = below(2) != 0;
    return {"if " + chosen(pattern) + (breaks ? "break;\n" : "continue;\n"),
            [=](WarpModel& model, unsigned lanes) {
              (breaks ? model.broken : model.continued) |= lanes & chosen(pattern, model);
            }};
  }

  WarpCode loop(int depth) {
    constexpr std::array forms{"for (unsigned i = 0; i <= t % {0}; ++i) {1}",
                               "for (unsigned i = 0; (t % 2 && i <= t % {0}) || i <= t % {0}; ++i) {1}",
                               "for (unsigned i = -1;;) {{ if (++i > t % {0}) break; {1} }}",
                               "{{ unsigned i = -1; while (bool more = ++i <= t % {0}) {1} }}",
                               "{{ unsigned i = -1; do {{ if (++i > t % {0}) break; {1} }} while (1); }}",
                               "{{ unsigned i = -1; while (++i <= t % {0}) {1} }}",
                               "{{ unsigned i = 0; do {1} while (++i <= t % {0}); }}",
                               "{{ unsigned i = -1; while (true) {{ if (++i > t % {0}) break; {1} }} }}"};
    const unsigned most = 1 + below(4);
    const WarpCode body = block(depth - 1, true);
    return {fmt::format(fmt::runtime(forms.at(below(forms.size()))), most, body.text),
            [=](WarpModel& outer, unsigned lanes) {
              WarpModel model{.memory = outer.memory};
              for (; model.turn < most; ++model.turn) {
                for (unsigned t = 0; t < 32; ++t) model.broken |= model.turn > t % most ? 1U << t : 0;
                model.continued = 0;
                body.run(model, lanes);
              }
              outer.memory = model.memory;
            }};
  }

  WarpCode call(int depth) {
    WarpCode body = block(depth - 1, false);
    const std::size_t number = functions.size();
    functions += fmt::format("__device__ void f{}(volatile unsigned* v, unsigned t, unsigned i) {}", number,
                             body.text);
    return {fmt::format("f{}(v, t, i);\n", number), std::move(body.run)};
  }

  std::mt19937 random_;
};

TEST(RandomWarps, MatchTheModel) {
  const char* seed = std::getenv("ABREAST_TEST_SEED");
  WarpPrograms programs(seed != nullptr ? std::strtoul(seed, nullptr, 10) : 1);
  std::vector<WarpCode> bodies(60);
  std::string kernels;
  for (std::size_t at = 0; at < bodies.size(); ++at) {
    bodies[at] = programs.block(3, false);
    kernels += fmt::format(
        "__global__ void k{}(volatile unsigned* v) {{ unsigned t = threadIdx.x % 32, i = 0; v += threadIdx.x "
        "- t; {} }}\n",
        at, bodies[at].text);
  }
  const HostModule module = build({programs.functions + kernels});
  for (std::size_t at = 0; at < bodies.size(); ++at) {
    std::vector<unsigned> expected;
    for (const unsigned lanes : {~0U, 0xfffffU}) {
      WarpModel model;
      bodies[at].run(model, lanes);
      expected.insert(expected.end(), model.memory.begin(), model.memory.end());
    }
    EXPECT_EQ(output_of<unsigned>(module.kernels().at(at), 1, 52, 64), expected) << bodies[at].text;
  }
}

}  // namespace
}  // namespace abreast::detail::cpu
