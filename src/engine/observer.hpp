#pragma once

#include <chrono>

#include "engine/task_table.hpp"

namespace abreast::detail {

/// Is told what a runtime does, for a profile. Calls come under the runtime's lock, on the thread that did
/// the thing, and just after it. They must not call the runtime.
class Observer {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  virtual void submitted(const TaskRecord& task, const Request& request) noexcept = 0;

  /// `graph` is the program of a graph that the step replays. A window's has a node for each member.
  virtual void issued(Moment began, const Step& step, Members members, const Program* graph) noexcept = 0;

  /// A host task's or a stream callback's function.
  virtual void ran(Moment began, const TaskRecord& task) noexcept = 0;

  virtual void waited(Moment began, bool timed_out) noexcept = 0;

  /// Later tasks on these addresses mean other memory.
  virtual void freed(Range range) noexcept = 0;

 protected:
  ~Observer() = default;
};

}  // namespace abreast::detail
