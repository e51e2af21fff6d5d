#include "explain/model.hpp"

#include <algorithm>
#include <unordered_map>

#include "explain/blame.hpp"
#include "explain/constraints.hpp"
#include "explain/host_calls.hpp"
#include "explain/host_waits.hpp"
#include "explain/library.hpp"
#include "explain/occupancy.hpp"

namespace abreast::detail::explain {
namespace {

bool is_nccl(std::string_view kernel) {
  if (kernel.starts_with("void ")) kernel.remove_prefix(5);
  return kernel.starts_with("nccl") || kernel.starts_with("rccl");
}

void add_operations(Model& model, const std::vector<Index>& operations) {
  std::unordered_map<Index, Index> last_on_stream;
  Us busy_until = us(model.trace->operations[operations.front()].start);
  model.ops.reserve(operations.size());
  for (const Index operation : operations) {
    Op op{.recorded = &model.trace->operations[operation]};
    op.previous = std::exchange(last_on_stream.try_emplace(op.stream(), none).first->second,
                                static_cast<Index>(model.ops.size()));
    op.done = std::max(op.end(), op.previous != none ? model.ops[op.previous].done : 0);
    op.idle = std::max(0.0, op.start() - busy_until);
    op.fill = static_cast<float>(occupancy_of(*op.recorded, model.gpu).fill());
    op.is_communication = op.is_kernel() && is_nccl(model.name_of(op));
    busy_until = std::max(busy_until, op.end());
    model.ops.push_back(op);
  }
}

}  // namespace

double Op::share() const {
  constexpr double bytes_that_take_all_bandwidth = 4 << 20;
  if (is_communication || is_transfer()) return 0;
  if (is_kernel() && fill > 0) return fill;
  return is_kernel() || recorded->size == 0
             ? 1
             : std::min(1.0, static_cast<double>(recorded->size) / bytes_that_take_all_bandwidth);
}

bool Model::share_a_context(const Op& one, const Op& other) const {
  return stream_of(one).process == stream_of(other).process &&
         stream_of(one).context == stream_of(other).context;
}

Us Model::idle_after_launch(const Op& op) const {
  const Us idle = op.call != none ? std::min(op.idle, op.start() - calls[op.call].end) : 0;
  return idle < 10 * promptly ? 0 : idle;
}

Us Model::span(Interval part) const {
  trace::Time end = 0;
  for (Index op = part.first; op < part.last; ++op) end = std::max(end, ops[op].recorded->end);
  return us(end - ops[part.first].recorded->start);
}

Interval Model::calls_that_launch(Interval part) const {
  Interval found{none, 0};
  for (Index op = part.first; op < part.last; ++op) {
    if (ops[op].call != none)
      found = {std::min(found.first, ops[op].call), std::max(found.last, ops[op].call + 1)};
  }
  return found.last != 0 ? found : Interval{};
}

void Model::focus_on(Interval part) {
  focus = part;
  focus_span = span(part);
  focus_calls = calls_that_launch(part);
}

Model build_model(const trace::Trace& trace, const std::vector<Index>& operations, Interval calls,
                  bool keeps_edges) {
  const std::int64_t device = trace.streams[trace.operations[operations.front()].stream].device;
  Model model;
  model.trace = &trace;
  model.device = device;
  model.keeps_edges = keeps_edges;
  if (const auto gpu = trace.gpus.find(device); gpu != trace.gpus.end()) model.gpu = gpu->second;
  add_operations(model, operations);
  model.library = &library_of(model);
  measure_sharing(model);
  add_host_calls(model, calls);

  if (keeps_edges)
    model.edges.reserve(4 * model.ops.size() + 3 * model.calls.size() +
                        std::min(trace.dependencies.size(), 4 * model.ops.size()));
  model.ties.reserve(model.edges.capacity());
  const LaunchOrder launches(model);
  add_host_waits(model, launches);
  add_constraints(model, launches);
  blame_the_host(model);
  model.focus_on({0, static_cast<Index>(model.ops.size())});
  return model;
}

}  // namespace abreast::detail::explain
