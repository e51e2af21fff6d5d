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
Index TaskLog::add_planned(std::span<const PlannedTask> planned, spool::TextId site,
                           std::span<const Index> needs) {
  const Index start = add({}, needs);
  std::vector<Index> all;
  std::vector<Index> its_needs;
  for (const PlannedTask& task : planned) {
    its_needs.assign(task.follows.empty() ? 1 : 0, start);
    for (const std::uint32_t earlier : task.follows) its_needs.push_back(all[earlier]);
    all.push_back(add({spool_.text(task.name), site}, its_needs));
  }
  return add({}, all);
}

Index TaskLog::number_of(TaskId id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : none;
}

std::vector<Index> TaskLog::numbers_of(Members members) const {
  std::vector<Index> found;
  for (const TaskRecord* task : members) {
    if (const Index number = number_of(task->id); number != none && !task->skipped) found.push_back(number);
  }
  return found;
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
  if (task.extras) {
    for (const TaskId earlier : task.extras->after) needs.push_back(number_of(earlier));
  }
  std::erase(needs, none);

  const spool::TextId site = sites_.here();
  by_id_[task.id] = by_hazard_id_[hazard_id] = task.extras && task.extras->graph != nullptr
                                                   ? add_planned(task.extras->graph->tasks, site, needs)
                                                   : add({.name = spool_.text(task.name()),
                                                          .site = site,
                                                          .is_callback = task.runner == Runner::stream},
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
  if (only != nullptr) piece.kernel = only->kernel;
  if (const auto* copy = std::get_if<Copy>(&step.work))
    piece.shape.sort = Sort::copy, piece.shape.size = copy->bytes;
  if (const auto* zero = std::get_if<Zero>(&step.work))
    piece.shape.sort = Sort::memset, piece.shape.size = zero->bytes;
  piece.is_capture = std::holds_alternative<Replay>(step.work);
  pieces.push_back(piece);
}

void TaskLog::issued(Moment began, const Step& step, Members members, const StoredGraph* graph,
                     std::span<const Members> by_step) noexcept {
  const Spell call = spell_since(began);
  const std::vector<Index> known = numbers_of(members);
  if (known.empty() && is_full()) return;
  const auto first = static_cast<Index>(pieces.size());
  if (graph == nullptr) {
    add_piece(step, known, 0);
  } else {
    std::vector<std::vector<Index>> members_of(graph->steps().size());
    std::ranges::transform(by_step, members_of.begin(), [&](Members some) { return numbers_of(some); });
    for (std::size_t each = 0; each < graph->tasks.size() && !known.empty(); ++each)
      members_of[graph->tasks[each].step].push_back(
          static_cast<Index>(known.front() - graph->tasks.size() + each));
    for (std::uint32_t node = 0; node < members_of.size(); ++node)
      add_piece(graph->steps()[node].view(), members_of[node], node);
  }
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
