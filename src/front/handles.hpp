#pragma once

#include <utility>
#include <vector>

#include "abreast/runtime.hpp"
#include "abreast/scope.hpp"
#include "front/core.hpp"

namespace abreast::detail {

/// Makes the public handles, and looks inside them.
struct Handles {
  static Runtime runtime(Core& core) { return Runtime(core); }
  static Core& core(const Runtime& runtime) { return *runtime.core_; }

  static Kernel kernel(LoadedKernel& loaded, const std::vector<bool>* reads) { return {&loaded, reads}; }
  static LoadedKernel& loaded(const Kernel& kernel) { return *kernel.loaded_; }
  static const std::vector<bool>& reads(const Kernel& kernel) { return *kernel.reads_; }

  /// An id of 0 makes a task that is only recorded.
  static Task task(Core& core, TaskId id, std::shared_ptr<Outcome> outcome = nullptr) {
    Task task;
    task.core_ = &core;
    task.id_ = id;
    task.outcome_ = std::move(outcome);
    return task;
  }
  static Core* core(const Task& task) { return task.core_; }
  static TaskId id(const Task& task) { return task.id_; }

  static Queue queue(std::shared_ptr<HostQueue> state) {
    Queue queue;
    queue.queue_ = std::move(state);
    return queue;
  }
  static const std::shared_ptr<HostQueue>& state(const Queue& queue) { return queue.queue_; }

  static Plan plan(std::shared_ptr<PlanState> state) {
    Plan plan;
    plan.state_ = std::move(state);
    return plan;
  }

  static PlanState* state(const Plan& plan) { return plan.state_.get(); }

  template <class Operands, class Options>
  static void append_declared(Operands& operands, const Options& options) {
    for (const Regions* regions : {&options.reads, &options.writes}) {
      for (const Region& region : *regions) operands.push_back(region.operand_.get());
    }
  }
};

}  // namespace abreast::detail
