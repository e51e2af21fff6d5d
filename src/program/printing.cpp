#include "program/printing.hpp"

#include <fmt/format.h>

#include <array>
#include <ostream>

namespace abreast::detail {
namespace {

std::string shape(Dim3 size) {
  if (size.z != 1) return fmt::format("{}x{}x{}", size.x, size.y, size.z);
  return size.y != 1 ? fmt::format("{}x{}", size.x, size.y) : std::to_string(size.x);
}

std::string cause(Via via) {
  switch (via.kind) {
    case Via::Kind::argument:
      return fmt::format(" for argument {}", via.index + 1);
    case Via::Kind::reads:
      return fmt::format(" for reads[{}]", via.index);
    case Via::Kind::writes:
      return fmt::format(" for writes[{}]", via.index);
    case Via::Kind::variable:
      return " for a module variable";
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

std::string text_of(const Program& program, const Node& node) {
  constexpr std::array<std::string_view, std::variant_size_v<Operation>> kinds{
      "join", "launch", "copy", "fill", "replay", "rerun", "callback", "host", "release"};
  std::string line(kinds[node.operation.index()]);
  if (const auto* launch = std::get_if<Launch>(&node.operation))
    line = fmt::format("{}[{},{}]", program.name(node), shape(launch->grid), shape(launch->block));
  if (needs_whole_gpu(node.operation)) line += " whole";
  if (node.duration_us == unmeasured) line += " untimed";
  if (node.duration_us > 0) line += fmt::format(" takes {}", node.duration_us);
  if (node.delay_us > 0) line += fmt::format(" delay {}", node.delay_us);
  if (node.priority != Priority::ordinary) line += node.priority == Priority::urgent ? " urgent" : " lent";
  if (node.barrier) line += " barrier";
  for (const Access& access : program.accesses(node))
    line +=
        fmt::format(" {} {}-{}", access.writes ? "writes" : "reads", access.range.begin, access.range.end);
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
  if (const auto* batch = std::get_if<Batch>(&step.work)) {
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
  for (std::size_t wait = 0; wait < step.after.size(); ++wait) {
    const Mark mark = step.after[wait];
    line += fmt::format("; waits on lane {} step {}{}", mark.lane, mark.count, cause(reasons[wait]));
  }
  return line + '\n';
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
  return text;
}

}  // namespace abreast::detail
