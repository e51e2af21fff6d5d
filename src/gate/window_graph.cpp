#include "gate/window_graph.hpp"

namespace abreast::detail::gate {

void add_shape(GraphKey& key, const Held& call) {
  if (call.shape != nullptr) return key.push_back(reinterpret_cast<std::uintptr_t>(call.shape));
  const auto* fill = call.as<FillCall>();
  key.push_back(fill != nullptr ? fill->width : 0);
  key.push_back(fill != nullptr ? fill->count : call.as<CopyCall>()->bytes);
}

void WindowGraph::build(Site& site, std::unique_ptr<StoredGraph> placed, Tally& tally) {
  placed->build(site);
  graph = std::move(placed);
  names_memory = std::ranges::any_of(graph->program().nodes(),
                                     [](const Node& node) { return is<Copy, Fill>(node.operation); });
  nodes.clear();
  for (std::uint32_t node = 0; node < graph->program().size(); ++node) {
    if (!is<Join>(graph->program()[node].operation)) nodes.push_back(node);
  }
  tally.graphs += 1;
}

void WindowGraph::launch(Site& site, Calls calls, std::span<const CUstream> streams, Tally& tally) {
  for (std::size_t each = 0; each < calls.size(); ++each)
    graph->replace(nodes[each], calls[each]->operation());
  Counters counters;
  CUgraphExec executable = static_cast<cuda::CudaGraph*>(graph->replay(counters).graph)->executable();
  const auto queue = [&] { site.launch_across(streams, executable); };
  if (is_timed && !is_being_timed && durations.sample_due(static_cast<std::uint32_t>(calls.size()))) {
    site.time(streams.front(), shared_from_this(), durations, is_being_timed, queue);
  } else {
    queue();
  }
  for (Held* call : calls) call->is_issued = true;
  tally.graphed_launches += counters.launches + counters.batched_launches;
  tally.batched_launches += counters.batched_launches - counters.fused_launches;
  tally.fused_launches += counters.fused_launches;
}

}  // namespace abreast::detail::gate
