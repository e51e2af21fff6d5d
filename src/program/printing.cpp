#include "program/printing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <ostream>

namespace abreast::detail {
namespace {

std::string shape(Dim3 size) {
  if (size.z != 1) return fmt::format("{}x{}x{}", size.x, size.y, size.z);
  return size.y != 1 ? fmt::format("{}x{}", size.x, size.y) : std::to_string(size.x);
}

// In a batch, `waiting` is the first member, and all have its kernel.
std::string cause(Via via, const Operation& waiting) {
  const auto* launch = std::get_if<Launch>(&waiting);
  switch (via.kind) {
    case Via::Kind::argument:
      return fmt::format(" for argument {}", via.index + 1);
    case Via::Kind::reads:
      return fmt::format(" for reads[{}]", via.index);
    case Via::Kind::writes:
      return fmt::format(" for writes[{}]", via.index);
    case Via::Kind::variable:
      return launch != nullptr && via.index < launch->kernel->variable_names.size()
                 ? " for the variable " + launch->kernel->variable_names[via.index]
                 : " for a module variable";
    case Via::Kind::source:
      return " for its source";
    case Via::Kind::destination:
      return " for its destination";
    case Via::Kind::everything:
      return " for memory that a struct or a pointer table may reach";
    default:
      return "";
  }
}

std::string why_alone(const Launch& launch, Verdict verdict, float duration_us) {
  std::string reason;
  if (launch.cooperative) {
    reason = "is a cooperative launch";
  } else if (launch.kernel->batch_capacity == 0) {
    reason = launch.kernel->unbatchable;
  } else if (launch.block.count() > launch.kernel->batch_max_threads) {
    reason = "would need too many registers for a block of this size";
  } else if (verdict == Verdict::runs_long) {
    reason = fmt::format("runs for about {:.0f} us, and a batch ends with its slowest member", duration_us);
  } else if (verdict == Verdict::wide_and_unmeasured) {
    reason = "has more blocks than there are SMs, and has not been timed yet";
  }
  return reason.empty() ? reason : ", not batched: it " + reason;
}

std::string other_kernels(const Batch& batch) {
  std::vector<const DeviceKernel*> named{batch.members.front()->kernel};
  std::string text;
  for (const Launch* member : batch.members) {
    if (std::ranges::count(named, member->kernel) == 0)
      text += " + " + named.emplace_back(member->kernel)->name();
  }
  return text;
}

std::string_view kind_of(const Node& node) {
  constexpr std::array<std::string_view, std::variant_size_v<Operation>> kinds{
      "join", "launch", "copy", "fill", "replay", "rerun", "callback", "host", "release"};
  return kinds[node.operation.index()];
}

std::string text_of(const Program& program, const Node& node) {
  std::string line(kind_of(node));
  if (const auto* launch = std::get_if<Launch>(&node.operation))
    line = fmt::format("{}[{},{}]", program.name(node), shape(launch->grid), shape(launch->block));
  if (needs_whole_gpu(node.operation)) line += " whole";
  if (node.duration_us == unmeasured) line += " untimed";
  if (node.duration_us > 0) line += fmt::format(" takes {}", node.duration_us);
  if (node.delay_us > 0) line += fmt::format(" delay {}", node.delay_us);
  if (node.priority != Priority::ordinary) line += node.priority == Priority::urgent ? " urgent" : " lent";
  if (node.leads) line += " leads";
  if (node.barrier) line += " barrier";
  for (const Access& access : program.accesses(node)) {
    line +=
        fmt::format(" {} {}-{}", access.writes ? "writes" : "reads", access.range.begin, access.range.end);
    for (const Comb comb : access.combs) {
      if (comb.period != 0) line += fmt::format(" keeping {}/{}", comb.length, comb.period);
    }
  }
  for (const Edge edge : program.follows(node)) line += fmt::format(" after {}", edge.node);
  if (node.part != 0) line += fmt::format(" part {}", node.part);
  if (node.side != Side::both) line += node.side == Side::first ? " first" : " second";
  return node.share != 0 ? fmt::format("{} share {}", line, node.share) : line;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Program& program) {
  for (std::uint32_t node = 0; node < program.size(); ++node)
    out << fmt::format("{}: {}\n", node, text_of(program, program[node]));
  for (const Group& group : program.steps.groups) {
    out << fmt::format("step of {}", fmt::join(group.members.of(program.steps.order), " "));
    if (group.verdict == Verdict::fused)
      out << fmt::format(" fused as {}", fmt::join(group.chains.of(program.steps.chain_sizes), "+"));
    if (group.at.count != 0) out << fmt::format(" at {}.{}", group.at.lane, group.at.count);
    for (const Mark mark : group.waits.of(program.steps.waits))
      out << fmt::format(" after {}.{}", mark.lane, mark.count);
    out << '\n';
  }
  return out;
}

std::string describe(const Step& step, const Node& first, std::string_view name, Verdict verdict,
                     std::span<const Via> reasons) {
  std::string line = fmt::format("  lane {} step {}: {}", step.at.lane, step.at.count, name);
  if (const auto* batch = std::get_if<Batch>(&step.work); batch != nullptr && batch->fusion != nullptr) {
    line += fmt::format(
        "{}, {} launches fused in {} of {}", other_kernels(*batch), batch->members.size(),
        batch->chain_sizes.size() == 1 ? "a block" : fmt::format("{} blocks", batch->chain_sizes.size()),
        shape(batch->fusion->block()));
  } else if (batch != nullptr) {
    line += fmt::format(", a batch of {} with blocks of {}", batch->members.size(),
                        shape(batch->members[0]->block));
  } else if (const auto* launch = std::get_if<Launch>(&step.work)) {
    line += fmt::format("[{}, {}]{}", shape(launch->grid), shape(launch->block),
                        why_alone(*launch, verdict, first.duration_us));
  } else if (const auto* copy = std::get_if<Copy>(&step.work)) {
    line += fmt::format(", {} bytes", copy->bytes);
  } else if (is<Join>(step.work) && !is<Join>(first.operation)) {
    line += ", skipped";
  }
  if (first.priority != Priority::ordinary)
    line += first.priority == Priority::urgent ? "; urgent" : "; needed by urgent work";
  if (step.leads) line += "; with priority";
  for (std::size_t wait = 0; wait < step.after.size(); ++wait) {
    const Mark mark = step.after[wait];
    line += fmt::format("; waits on lane {} step {}{}", mark.lane, mark.count,
                        verdict == Verdict::fused ? "" : cause(reasons[wait], first.operation));
  }
  return line + '\n';
}

std::string describe_size(std::size_t tasks, std::size_t steps) {
  return fmt::format("{} task{} in {} step{}", tasks, tasks == 1 ? "" : "s", steps, steps == 1 ? "" : "s");
}

std::string describe_steps(const Program& program) {
  std::string text;
  std::vector<const Launch*> room;
  for (std::size_t number = 0; number < program.steps.groups.size(); ++number) {
    const Group& group = program.steps.groups[number];
    const Node& first = program[program.steps.order[group.members.first]];
    text += describe(program.step(number, room), first, program.name(first), group.verdict,
                     group.waits.of(program.steps.reasons));
  }
  const std::string reason = why_in_turn(program);
  return reason.empty() ? text : fmt::format("{}  {}\n", text, reason);
}

std::string why_in_turn(const Program& program) {
  struct Link {
    std::uint32_t length = 0;  // of the longest chain that ends here, without joins
    const Edge* back = nullptr;
  };
  std::vector<Link> links;
  links.reserve(program.size());
  std::uint32_t tasks = 0;
  for (const Node& node : program.nodes()) {
    Link link;
    for (const Edge& edge : program.follows(node)) {
      if (links[edge.node].length > link.length) link = {links[edge.node].length, &edge};
    }
    const std::uint32_t own = is<Join>(node.operation) ? 0 : 1;
    tasks += own;
    links.push_back({link.length + own, link.back});
  }
  const auto last = std::ranges::max_element(links, {}, &Link::length);
  if (last == links.end() || last->length < 2 || 2 * last->length <= tasks) return "";

  std::map<std::string, std::uint32_t> waits;
  for (auto node = static_cast<std::uint32_t>(last - links.begin()); links[node].back != nullptr;
       node = links[node].back->node) {
    const Node& waiting = program[node];
    if (is<Join>(waiting.operation)) continue;
    const std::string_view name =
        is<Launch>(waiting.operation) || waiting.name.size != 0 ? program.name(waiting) : kind_of(waiting);
    ++waits[fmt::format("{} waits{}", name, cause(links[node].back->via, waiting.operation))];
  }
  const auto& [commonest, times] =
      *std::ranges::max_element(waits, {}, [](const auto& each) { return each.second; });
  return fmt::format("{} of {} tasks run in turn. {}, {}.", last->length, tasks,
                     times == 1 ? "Once" : fmt::format("{} times", times), commonest);
}

}  // namespace abreast::detail
