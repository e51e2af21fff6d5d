#include "profile/task_log.hpp"

#include <algorithm>

namespace abreast::detail::profile {
namespace {

// A profile that began meanwhile has no start for it.
Spell spell_since(Observer::Moment began) {
  const spool::Time end = recorder::now();
  return {recorder::thread_id(), began == Observer::Moment{} ? end : recorder::time_of(began), end};
}

}  // namespace

Slice TaskLog::keep(std::span<const Index> some) {
  const Slice slice{static_cast<Index>(numbers.size()), static_cast<Index>(some.size())};
  numbers.insert(numbers.end(), some.begin(), some.end());
  return slice;
}

Index TaskLog::add(Task task, std::span<const Index> needs) {
  task.needs = keep(needs);
  tasks.push_back(task);
  return static_cast<Index>(tasks.size() - 1);
}

TaskId TaskLog::join(std::span<const TaskId> earlier) {
  std::vector<Index> needs(earlier.size());
  std::ranges::transform(earlier, needs.begin(), [&](TaskId id) { return by_hazard_id_[id]; });
  by_hazard_id_.push_back(add({}, needs));
  return by_hazard_id_.size() - 1;
}

// A graph starts and ends as a whole. Its tasks come just before the one that stands for its end.
Index TaskLog::add_planned(const Program& planned, spool::TextId site, std::span<const Index> needs) {
  const Index start = add({}, needs);
  std::vector<Index> all;
  std::vector<Index> its_needs;
  for (const Node& node : planned.nodes()) {
    its_needs.assign(node.follows.size == 0 ? 1 : 0, start);
    for (const Edge edge : planned.follows(node)) its_needs.push_back(all[edge.node]);
    all.push_back(add({spool_.text(planned.name(node)), site}, its_needs));
  }
  return add({}, all);
}

Index TaskLog::number_of(TaskId id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : none;
}

void TaskLog::submitted(const TaskRecord& task, const Request& request) noexcept {
  if (is_full()) return;
  const TaskId hazard_id = by_hazard_id_.size();
  by_hazard_id_.push_back(none);
  // Hints belong to the runtime's own Hazards.
  auto accesses = request.accesses;
  for (Access& access : accesses) access.hint = nullptr;
  std::vector<Dependency> found;
  request.barrier ? hazards_.add_barrier(hazard_id, found)
                  : hazards_.add(hazard_id, {accesses.data(), accesses.size()}, found);

  std::vector<Index> needs(found.size());
  std::ranges::transform(found, needs.begin(),
                         [&](const Dependency& each) { return by_hazard_id_[each.task]; });
  for (const Dependency& earlier : request.after) needs.push_back(number_of(earlier.task));
  std::erase(needs, none);

  const spool::TextId site = sites_.here();
  const auto* rerun = std::get_if<Rerun>(&task.operation);
  by_id_[task.id] = by_hazard_id_[hazard_id] =
      rerun != nullptr
          ? add_planned(rerun->run->graph->program(), site, needs)
          : add({.name = spool_.text(task.name()), .site = site, .is_callback = is<Callback>(task.operation)},
                needs);
}

void TaskLog::add_piece(const Step& step, std::span<const Index> members, std::uint32_t node) {
  using Sort = spool::Work::Sort;
  if (std::holds_alternative<Join>(step.work)) return;
  Piece piece{keep(members), {.stream = step.at.lane, .node = node}};
  const Launch* only = nullptr;
  for (const Launch* launch : launches_of(step.work, only)) {
    piece.shape.size += launch->grid.count();
    piece.shape.threads = static_cast<std::uint32_t>(launch->block.count());
  }
  if (const auto* batch = std::get_if<Batch>(&step.work); batch != nullptr && batch->fusion != nullptr) {
    piece.shape.size = batch->chain_sizes.size();
    piece.shape.threads = static_cast<std::uint32_t>(batch->fusion->block().count());
  }
  if (only != nullptr) piece.kernel = only->kernel;
  if (const auto* copy = std::get_if<Copy>(&step.work))
    piece.shape.sort = Sort::copy, piece.shape.size = copy->bytes;
  if (const auto* fill = std::get_if<Fill>(&step.work))
    piece.shape.sort = Sort::memset, piece.shape.size = fill->bytes;
  piece.is_capture = std::holds_alternative<Replay>(step.work);
  pieces.push_back(piece);
}

void TaskLog::issued(Moment began, const Step& step, Members members, const Program* graph) noexcept {
  const Spell call = spell_since(began);
  std::vector<std::vector<Index>> by_step(graph != nullptr ? graph->steps.groups.size() : 1);
  bool any_known = false;
  for (std::uint32_t member = 0; member < members.size(); ++member) {
    const Index number = number_of(members[member]->id);
    if (number == none || members[member]->skipped) continue;
    any_known = true;
    if (!is<Rerun>(members[member]->operation)) {
      by_step[graph != nullptr ? (*graph)[member].step : 0].push_back(number);
      continue;
    }
    for (std::uint32_t node = 0; node < graph->size(); ++node)
      by_step[(*graph)[node].step].push_back(number - graph->size() + node);
  }
  if (!any_known && is_full()) return;

  const auto first = static_cast<Index>(pieces.size());
  std::vector<const Launch*> room;
  for (std::uint32_t each = 0; each < by_step.size(); ++each)
    add_piece(graph != nullptr ? graph->step(each, room) : step, by_step[each], each);
  if (pieces.size() != first)
    issues.push_back({call, step.at, {first, static_cast<Index>(pieces.size() - first)}, graph != nullptr});
}

void TaskLog::ran(Moment began, const TaskRecord& task) noexcept {
  const Index number = number_of(task.id);
  if (number == none) return;
  const Spell body = tasks[number].body = spell_since(began);
  // No NVTX domain is at this address.
  constexpr std::uint64_t key = 1;
  spool_.add(spool::RangeEdge{body.start, key, tasks[number].name, body.thread});
  spool_.add(spool::RangeEdge{body.end, key, 0, body.thread});
}

void TaskLog::waited(Moment began, bool timed_out) noexcept {
  const Spell wait = spell_since(began);
  spool_.add(spool::Call{.start = wait.start,
                         .end = wait.end,
                         .name = spool_.text(timed_out ? "ab.poll" : "ab.wait"),
                         .site = sites_.here(),
                         .thread = wait.thread});
}

}  // namespace abreast::detail::profile
