#include "passes/hazards.hpp"

#include <algorithm>
#include <iterator>

#include "program/cost_model.hpp"

namespace abreast::detail {
namespace {

constexpr Via everything{.kind = Via::Kind::everything};

template <class Piece>
void collect(const Piece& piece, TaskId task, const Access& access, std::vector<Dependency>& found) {
  if (piece.writer != 0 && piece.writer != task) found.push_back({piece.writer, access.via});
  if (!access.writes) return;
  for (const TaskId reader : piece.readers) {
    if (reader != task) found.push_back({reader, access.via});
  }
}

template <class List>
void remove_repeats(List& tasks) {
  std::sort(tasks.begin(), tasks.end());
  tasks.erase(std::unique(tasks.begin(), tasks.end()), tasks.end());
}

template <class List, class Condition>
void remove_where(List& tasks, const Condition& condition) {
  tasks.erase(std::ranges::remove_if(tasks, condition).begin(), tasks.end());
}

template <class List>
void remove_forgotten(List& tasks, const Hazards::Book& book) {
  remove_where(tasks, [&](TaskId task) { return book.forgotten(task); });
}

}  // namespace

void Hazards::add(TaskId task, std::span<const Access> accesses, std::vector<Dependency>& found) {
  if (barrier_ != 0 && book_.forgotten(barrier_)) barrier_ = 0;
  if (barrier_ != 0) found.push_back({barrier_, everything});
  append(since_barrier_, task);

  for (const Access& access : accesses) {
    if (access.range.empty()) continue;
    if (!boxes_.empty()) follow_boxes(task, access, found);
    if (access.has_gaps()) {
      add_box(task, access, found);
    } else if (access.hint != nullptr && *access.hint < pieces_.size() &&
               pieces_[*access.hint].range == access.range) {
      touch(pieces_[*access.hint], task, access, found);
    } else {
      add_unhinted(task, access, found);
    }
  }
  if (tracked_ranges() >= sweep_at_) sweep();
}

void Hazards::add_barrier(TaskId task, std::vector<Dependency>& found) {
  if (barrier_ != 0) found.push_back({barrier_, everything});
  for (const TaskId earlier : since_barrier_) found.push_back({earlier, everything});
  since_barrier_.clear();
  barrier_ = task;
}

void Hazards::conflicts(const Access& access, std::vector<Dependency>& found) const {
  if (access.range.empty()) return;
  if (barrier_ != 0) found.push_back({barrier_, everything});
  for (auto position = first_piece_near(access.range);
       position != index_.end() && position->first < access.range.end; ++position) {
    const Piece& piece = pieces_[position->second];
    if (box_of(access).may_overlap({piece.range})) collect(piece, 0, access, found);
  }
  for (auto each = boxes_.lower_bound(first_box_near(access.range));
       each != boxes_.end() && each->first.range.begin < access.range.end; ++each) {
    if (each->first.may_overlap(box_of(access))) collect(each->second, 0, access, found);
  }
}

void Hazards::forget(Range range) {
  auto position = index_.lower_bound(range.begin);
  while (position != index_.end() && range.contains(pieces_[position->second].range))
    position = erase(position);
  for (auto each = boxes_.lower_bound({{range.begin, 0}});
       each != boxes_.end() && each->first.range.begin < range.end;)
    each = range.contains(each->first.range) ? boxes_.erase(each) : std::next(each);
}

Hazards::Index::const_iterator Hazards::first_piece_near(Range range) const {
  const auto after = index_.upper_bound(range.begin);
  return after != index_.begin() ? std::prev(after) : after;
}

Box Hazards::first_box_near(Range range) const {
  return {{range.begin - std::min(range.begin, longest_box_), 0}};
}

// Readers stay where no write covers them, so they are joined, or a loop's edges would grow with its square.
void Hazards::follow_boxes(TaskId task, const Access& access, std::vector<Dependency>& found) {
  const Box own = box_of(access);
  for (auto each = boxes_.lower_bound(first_box_near(access.range));
       each != boxes_.end() && each->first.range.begin < access.range.end;) {
    auto& [box, piece] = *each;
    const bool meets = box.may_overlap(own);
    if (meets && access.writes) shorten(piece.readers, task);
    if (meets) collect(piece, task, access, found);
    const bool is_covered =
        access.writes && (access.has_gaps() ? box == own : access.range.contains(box.range));
    each = is_covered ? boxes_.erase(each) : std::next(each);
  }
}

void Hazards::add_box(TaskId task, const Access& access, std::vector<Dependency>& found) {
  const Box own = box_of(access);
  for (auto position = first_piece_near(access.range);
       position != index_.end() && position->first < access.range.end; ++position) {
    Piece& piece = pieces_[position->second];
    if (!own.may_overlap({piece.range})) continue;
    if (access.writes) shorten(piece.readers, task);
    collect(piece, task, access, found);
  }
  Piece& piece = boxes_[own];
  access.writes ? void(piece.writer = task) : append(piece.readers, task);
  longest_box_ = std::max(longest_box_, access.range.size());
}

void Hazards::touch(Piece& piece, TaskId task, const Access& access, std::vector<Dependency>& found) {
  collect(piece, task, access, found);
  if (access.writes) {
    piece.writer = task;
    piece.readers.clear();
  } else {
    append(piece.readers, task);
  }
}

void Hazards::add_unhinted(TaskId task, const Access& access, std::vector<Dependency>& found) {
  const Range range = access.range;
  auto first = split_at(range.begin, task);
  if (first == index_.end() || pieces_[first->second].range != range) {
    const auto last = split_at(range.end, task);
    first = index_.lower_bound(range.begin);
    if (access.writes) {
      for (auto position = first; position != last; ++position) {
        collect(pieces_[position->second], task, access, found);
      }
      while (first != last) first = erase(first);
      first = insert(last, range);
    } else if (static_cast<std::size_t>(std::distance(first, last)) > costs::join_above) {
      TaskList writers;
      for (auto position = first; position != last; ++position)
        writers.push_back(pieces_[position->second].writer);
      if (std::ranges::find(writers, task) == writers.end())
        first = merge(first, last, range, join(writers, task), task);
    }
  }

  auto position = first;
  for (std::uintptr_t next = range.begin; next < range.end; ++position) {
    if (position == index_.end() || position->first > next) {
      const std::uintptr_t gap_end =
          position == index_.end() ? range.end : std::min(position->first, range.end);
      position = insert(position, {next, gap_end});
    }
    Piece& piece = pieces_[position->second];
    touch(piece, task, access, found);
    if (access.hint != nullptr && piece.range == range) {
      *access.hint = position->second;
      piece.hinted = piece.hinted || access.is_forgotten_when_freed;
    }
    next = piece.range.end;
  }
}

// Pruning only a full list, and leaving it half empty, keeps appending O(1) on average.
void Hazards::append(TaskList& list, TaskId task) {
  if (list.size() == list.capacity()) {
    remove_forgotten(list, book_);
    list.reserve(2 * list.size());
  }
  list.push_back(task);
}

// Returns one task that stands for all of `tasks` but `current`, which a join of its own would wait for.
TaskId Hazards::join(TaskList& tasks, TaskId current) {
  remove_where(tasks, [&](TaskId task) { return task == 0 || task == current || book_.forgotten(task); });
  remove_repeats(tasks);
  if (tasks.empty()) return 0;
  return tasks.size() == 1 ? tasks.front() : book_.join({tasks.data(), tasks.size()});
}

void Hazards::shorten(TaskList& readers, TaskId current) {
  if (readers.size() <= costs::join_above) return;
  const bool current_reads = std::ranges::find(readers, current) != readers.end();
  const TaskId joined = join(readers, current);
  readers.clear();
  if (joined != 0) readers.push_back(joined);
  if (current_reads) readers.push_back(current);
}

// Returns the first piece at or after `address`, having cut the one that lay across it.
Hazards::Index::iterator Hazards::split_at(std::uintptr_t address, TaskId current) {
  const auto next = index_.lower_bound(address);
  if (next == index_.begin() || (next != index_.end() && next->first == address)) return next;
  const std::uint32_t across = std::prev(next)->second;
  if (pieces_[across].range.end <= address) return next;

  const auto added = insert(next, {address, pieces_[across].range.end});
  Piece& left = pieces_[across];
  shorten(left.readers, current);
  left.range.end = address;
  left.hinted = false;
  pieces_[added->second].writer = left.writer;
  pieces_[added->second].readers = left.readers;
  return added;
}

Hazards::Index::iterator Hazards::merge(Index::iterator first, Index::iterator last, Range range,
                                        TaskId writer, TaskId current) {
  TaskList readers;
  while (first != last) {
    const TaskList& more = pieces_[first->second].readers;
    readers.insert(readers.end(), more.begin(), more.end());
    first = erase(first);
  }
  remove_repeats(readers);
  shorten(readers, current);
  const auto merged = insert(last, range);
  pieces_[merged->second].writer = writer;
  pieces_[merged->second].readers = std::move(readers);
  return merged;
}

Hazards::Index::iterator Hazards::insert(Index::iterator before, Range range) {
  if (unused_.empty()) {
    unused_.push_back(static_cast<std::uint32_t>(pieces_.size()));
    pieces_.emplace_back();
  }
  const std::uint32_t slot = unused_.back();
  unused_.pop_back();
  pieces_[slot].range = range;
  return index_.emplace_hint(before, range.begin, slot);
}

Hazards::Index::iterator Hazards::erase(Index::iterator position) {
  Piece& piece = pieces_[position->second];
  piece.range = {};
  piece.writer = 0;
  piece.readers.clear();
  piece.hinted = false;
  unused_.push_back(position->second);
  return index_.erase(position);
}

void Hazards::sweep() {
  const auto is_in_use = [&](Piece& piece) {
    remove_forgotten(piece.readers, book_);
    return !piece.readers.empty() || (piece.writer != 0 && !book_.forgotten(piece.writer));
  };
  for (auto position = index_.begin(); position != index_.end();) {
    Piece& piece = pieces_[position->second];
    position = is_in_use(piece) || piece.hinted ? std::next(position) : erase(position);
  }
  for (auto each = boxes_.begin(); each != boxes_.end();)
    each = is_in_use(each->second) ? std::next(each) : boxes_.erase(each);
  if (boxes_.empty()) longest_box_ = 0;
  sweep_at_ = std::max<std::size_t>(1024, 2 * tracked_ranges());
}

}  // namespace abreast::detail
