#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/request.hpp"

namespace abreast::detail {

enum class Stage : std::uint8_t {
  blocked,  // on the host, until `blockers` is 0
  held,     // in the window, or about to be issued
  issued,   // on a lane
  ready,    // with its runner on the host
};

struct TaskRecord;

struct Dependent {
  TaskRecord* task = nullptr;
  bool needs_finish = false;  // else it is enough that the earlier task is on a lane
  bool takes_data = false;
};

/// An unfinished task. Records are reused, and so is the memory of their containers.
struct TaskRecord {
  /// What a plain launch on our own arrays has none of.
  struct Details {
    boost::container::small_vector<Stream, 2> streams;
    boost::container::small_vector<Owned, 2> owned;
    std::string name;
    std::shared_ptr<Outcome> outcome;
  };

  TaskId id = 0;
  Stage stage = Stage::blocked;
  Priority priority = Priority::ordinary;
  bool expedited = false;  // taken out of the window, ahead of the rest
  bool skipped = false;
  bool has_details = false;
  bool may_wait_for_host = false;
  std::uint32_t blockers = 0;
  std::uint32_t position = 0;  // in the wave that is being issued
  float duration_us = 0;
  Mark at;
  TaskRecord* next_on_lane = nullptr;
  std::vector<Dependent> dependents;
  ThreadKey thread = 0;
  Operation operation;
  boost::container::small_vector<Dependency, 2> dependencies;
  boost::container::small_vector<std::byte, 40> arguments;
  std::unique_ptr<Details> details;

  bool runs_by_itself() const { return !is<Callback, HostTask, Release>(operation); }
  bool is_patient() const { return is<Release>(operation) && std::get<Release>(operation).is_patient; }
  std::string_view name() const {
    return has_details && !details->name.empty() ? details->name : name_of(operation);
  }
  std::span<const Stream> streams() const {
    return has_details ? std::span(details->streams.data(), details->streams.size())
                       : std::span<const Stream>();
  }
};

using Members = std::span<TaskRecord* const>;

/// Keeps the unfinished tasks. An id is a slot and the number of times that the slot has been used.
class TaskTable {
 public:
  TaskRecord& create() {
    if (unused_.empty()) grow();
    const TaskId id = unused_.back() + (TaskId{1} << slot_bits);
    unused_.pop_back();
    live_[slot_of(id)] = id;
    TaskRecord& task = at(id);
    task.id = id;
    return task;
  }

  void remove(TaskRecord& task) {
    live_[slot_of(task.id)] = 0;
    // The count may wrap, after 10^12 uses of one slot, but must not come round to id 0.
    unused_.push_back((task.id >> slot_bits) == last_use ? slot_of(task.id) : task.id);
  }

  /// Null once the task has finished.
  TaskRecord* find(TaskId id) const { return contains(id) ? &at(id) : nullptr; }
  bool contains(TaskId id) const { return id != 0 && live_[slot_of(id)] == id; }
  std::size_t size() const { return live_.size() - unused_.size(); }

  std::vector<TaskId> all() const;

  /// Leaves the list at most half full, so that pruning a full list costs O(1) a task.
  void remove_finished(std::vector<TaskId>& list) const;

  /// Keeps the list from growing with tasks that have finished.
  void append(std::vector<TaskId>& list, TaskId id) const {
    if (list.size() == list.capacity()) remove_finished(list);
    list.push_back(id);
  }

 private:
  static constexpr unsigned slot_bits = 24;
  static constexpr TaskId last_use = ~TaskId{0} >> slot_bits;
  static constexpr std::size_t chunk_size = 256;

  static std::size_t slot_of(TaskId id) { return id & ((TaskId{1} << slot_bits) - 1); }
  TaskRecord& at(TaskId id) const { return (*chunks_[slot_of(id) / chunk_size])[slot_of(id) % chunk_size]; }
  void grow();

  std::vector<std::unique_ptr<std::array<TaskRecord, chunk_size>>> chunks_;
  std::vector<TaskId> live_;
  std::vector<TaskId> unused_;  // each slot's last id
};

}  // namespace abreast::detail
