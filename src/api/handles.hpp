#pragma once

#include <span>
#include <utility>
#include <vector>

#include "abreast/runtime.hpp"
#include "runtime/bodies.hpp"

namespace abreast::detail {

/// Makes the public handles, and looks inside them.
struct Handles {
  static Runtime runtime(Core& core) { return Runtime(core); }
  static Core& core(const Runtime& runtime) { return *runtime.core_; }
  static LoadedKernel& loaded(const Kernel& kernel) { return *kernel.loaded_; }
  static const std::vector<bool>& reads(const Kernel& kernel) { return *kernel.reads_; }
  static Kernel kernel(LoadedKernel& loaded, const std::vector<bool>& reads) { return {&loaded, &reads}; }

  /// An id of 0 makes a task that is only recorded.
  static Task task(Core& core, TaskId id, std::shared_ptr<Outcome> outcome = nullptr) {
    Task task;
    task.core_ = &core;
    task.id_ = id;
    task.outcome_ = std::move(outcome);
    return task;
  }
  static Core* core(const Task& task) { return task.core_; }
  static const std::shared_ptr<Outcome>& outcome(const Task& task) { return task.outcome_; }
  static TaskId id(const Task& task) { return task.id_; }

  static Queue queue(std::shared_ptr<HostQueue> state) {
    Queue queue;
    queue.queue_ = std::move(state);
    return queue;
  }
  static const std::shared_ptr<HostQueue>& state(const Queue& queue) { return queue.queue_; }

  template <class Operands>
  static void append(Operands& operands, const Regions& regions) {
    for (const Region& region : regions) operands.push_back(region.operand_.get());
  }
};

/// The runtime of the first array among these, if there is one.
Core* core_of(std::span<const Operand> operands);

/// `given`, else the arrays' runtime, else that of the plan being recorded, else the default one.
Core& choose_core(Core* given, std::span<const Operand> operands, const Scope& scope);

Task submit_body(BodyCall call, const Scope& scope, std::string_view name, std::span<const Operand> operands);

/// For a copy or a fill, which a host task may have made at once.
inline Task task_or_done(Core& core, const Scope& scope, TaskId id) {
  return id != 0 || scope.recording != nullptr ? Handles::task(core, id) : Task();
}

}  // namespace abreast::detail
