#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <span>
#include <vector>

#include "program/boxes.hpp"

namespace abreast::detail {

/// Turns the byte ranges that tasks touch, in program order, into dependencies between those tasks.
class Hazards {
 public:
  /// What Hazards needs from the owner of the tasks.
  class Book {
   public:
    /// Whether no later task will ever need to know of this one.
    virtual bool forgotten(TaskId task) const = 0;
    /// Makes a task that does nothing after all of these. It keeps many-to-many patterns linear.
    virtual TaskId join(std::span<const TaskId> tasks) = 0;

   protected:
    ~Book() = default;
  };

  explicit Hazards(Book& book) : book_(book) {}

  /// Appends to `found` what `task` must follow. That may repeat a task, or name a forgotten one.
  void add(TaskId task, std::span<const Access> accesses, std::vector<Dependency>& found);

  /// The same for a task that may touch any memory.
  void add_barrier(TaskId task, std::vector<Dependency>& found);

  /// What a task with this access would have to follow.
  void conflicts(const Access& access, std::vector<Dependency>& found) const;

  /// For memory that is being freed.
  void forget(Range range);

  std::size_t tracked_ranges() const { return index_.size() + boxes_.size(); }

 private:
  using TaskList = boost::container::small_vector<TaskId, 2>;
  using Index = std::pmr::map<std::uintptr_t, std::uint32_t>;

  // Bytes with one history. Pieces never overlap.
  struct Piece {
    Range range;
    TaskId writer = 0;
    TaskList readers;     // since the writer
    bool hinted = false;  // a live array of ours points here, so sweeping it would only cost a lookup
  };

  void add_box(TaskId task, const Access& access, std::vector<Dependency>& found);
  void follow_boxes(TaskId task, const Access& access, std::vector<Dependency>& found);
  Index::const_iterator first_piece_near(Range range) const;
  Box first_box_near(Range range) const;
  void add_unhinted(TaskId task, const Access& access, std::vector<Dependency>& found);
  void touch(Piece& piece, TaskId task, const Access& access, std::vector<Dependency>& found);
  void append(TaskList& list, TaskId task);
  TaskId join(TaskList& tasks, TaskId current);
  void shorten(TaskList& readers, TaskId current);
  Index::iterator split_at(std::uintptr_t address, TaskId current);
  Index::iterator insert(Index::iterator before, Range range);
  Index::iterator erase(Index::iterator position);
  Index::iterator merge(Index::iterator first, Index::iterator last, Range range, TaskId writer,
                        TaskId current);
  void sweep();

  Book& book_;
  std::vector<Piece> pieces_;
  std::vector<std::uint32_t> unused_;
  std::pmr::unsynchronized_pool_resource nodes_;
  Index index_{&nodes_};
  // Those with gaps may overlap each other and the pieces, so an access follows every one that it meets.
  std::map<Box, Piece> boxes_;
  std::size_t longest_box_ = 0;
  std::size_t sweep_at_ = 1024;
  TaskId barrier_ = 0;
  TaskList since_barrier_;
};

}  // namespace abreast::detail
