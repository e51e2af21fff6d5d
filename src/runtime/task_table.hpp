#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/loaded_kernel.hpp"
#include "runtime/request.hpp"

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
  TaskId id = 0;
  Runner runner = Runner::device;
  Stage stage = Stage::blocked;
  Priority priority = Priority::ordinary;
  bool expedited = false;  // taken out of the window, ahead of the rest
  bool skipped = false;
  bool is_patient = false;  // a release that ends whenever its lanes are next polled
  bool has_label = false;   // `label` has a name or streams
  std::uint32_t blockers = 0;
  std::uint32_t position = 0;  // among the tasks being scheduled
  float duration_us = 0;
  Mark at;
  TaskRecord* next_on_lane = nullptr;
  LoadedKernel* kernel = nullptr;
  ThreadKey thread = 0;
  Work work;
  boost::container::small_vector<Dependency, 2> dependencies;
  boost::container::small_vector<std::byte, 40> arguments;
  std::vector<Dependent> dependents;
  std::vector<std::shared_ptr<const void>> owners;  // of borrowed memory
  std::unique_ptr<Extras> extras;

  struct Label {
    std::string name;
    std::vector<Stream> streams;
  };
  std::unique_ptr<Label> label;

  /// Part of a GPU may be too small for a cooperative launch, or unable to hold a cluster.
  bool needs_whole_gpu() const {
    const auto* launch = std::get_if<Launch>(&work);
    if (launch == nullptr) return extras && extras->whole_gpu;
    return launch->cooperative || launch->kernel->cluster != Dim3{};
  }
  std::string_view name() const {
    if (has_label && !label->name.empty()) return label->name;
    return kernel != nullptr ? std::string_view(kernel->name()) : "join";
  }
  std::span<const Stream> streams() const { return has_label ? label->streams : std::span<const Stream>(); }
};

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
