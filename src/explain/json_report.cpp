#include <fmt/core.h>

#include "explain/reports.hpp"
#include "trace/json_text.hpp"

namespace abreast::detail::explain {
namespace {

using trace::json_array;
using trace::to_json;

std::string rank_json(std::optional<int> rank) { return rank ? std::to_string(*rank) : "null"; }

std::string device_json(const DeviceFigures& device) {
  return fmt::format(R"({{"id": {}, "rank": {}, "name": {}, "kernels": {}, "copies": {}, "memsets": {},)"
                     "\n    "
                     R"("span_us": {}, "busy_us": {}, "communication_overlap": {}}})",
                     device.id, rank_json(device.rank), to_json(device.name), device.kernels, device.copies,
                     device.memsets, to_json(device.span_us), to_json(device.busy_us),
                     device.communication_overlap ? to_json(*device.communication_overlap, 4) : "null");
}

std::string evidence_json(const Evidence& evidence) {
  return fmt::format(R"({{"name": {}, "start_us": {}, "duration_us": {}}})", to_json(evidence.name),
                     to_json(evidence.start_us), to_json(evidence.duration_us));
}

std::string finding_json(const Finding& finding) {
  return fmt::format(R"({{"cause": {}, "device": {}, "rank": {}, "speedup": {}, "assumes_independence": {},
    "location": {},
    "title": {},
    "summary": {},
    "fix": {},
    "evidence": {}}})",
                     to_json(finding.cause), finding.device, rank_json(finding.rank),
                     to_json(finding.speedup), finding.assumes_independence, to_json(finding.location),
                     to_json(finding.title), to_json(finding.summary), to_json(finding.fix),
                     json_array(finding.evidence, evidence_json, ",\n      "));
}

std::string verdict_json(const Verdict& verdict) {
  return fmt::format(R"({{"device": {}, "rank": {}, "steps": {}, "step_us": {}, "possible_us": {},
    "action": {}, "cause": {}, "location": {}, "assumes_independence": {},
    "advice": {},
    "run_speedup": {}, "replay_speedup": {}}})",
                     verdict.device, rank_json(verdict.rank), verdict.steps, to_json(verdict.step_us),
                     to_json(verdict.possible_us), to_json(verdict.action), to_json(verdict.cause),
                     to_json(verdict.location), verdict.assumes_independence, to_json(verdict.advice),
                     to_json(verdict.run_speedup), to_json(verdict.replay_speedup));
}

std::string one_off_json(const OneOffCost& cost) {
  return fmt::format(R"({{"cause": {}, "device": {}, "rank": {}, "duration_us": {}, "location": {},
    "summary": {}}})",
                     to_json(cost.cause), cost.device, rank_json(cost.rank), to_json(cost.duration_us),
                     to_json(cost.location), to_json(cost.summary));
}

}  // namespace

std::string json_report(const Analysis& analysis) {
  return fmt::format(
      "{{\"schema\": 1,\n \"verdict\": {},\n \"devices\": {},\n \"findings\": {},\n \"one_off_costs\": {},\n "
      "\"notes\": {}}}\n",
      analysis.verdict ? verdict_json(*analysis.verdict) : "null",
      json_array(analysis.devices, device_json, ",\n   "),
      json_array(analysis.findings, finding_json, ",\n   "),
      json_array(analysis.one_off_costs, one_off_json, ",\n   "),
      json_array(analysis.notes, [](const std::string& note) { return to_json(note); }, ",\n   "));
}

}  // namespace abreast::detail::explain
