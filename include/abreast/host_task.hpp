#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "abreast/region.hpp"
#include "abreast/stream.hpp"
#include "abreast/task.hpp"

namespace abreast {

namespace detail {
class HostQueue;
}

enum class RunOn {
  own_thread,
  caller,  ///< The thread that made the queue, whenever it waits; a thread of its own once that one has
           ///< ended.
};

/// Host tasks on one queue run one at a time, in the order submitted. Copies share the queue.
class Queue {
 public:
  /// No queue: a task runs on any worker, as soon as its data is ready.
  Queue() = default;

 private:
  friend struct detail::Handles;

  std::shared_ptr<detail::HostQueue> queue_;
};

struct HostTaskOptions {
  Regions reads{};
  Regions writes{};  ///< Read and written.
  Queue queue{};
  std::string name{};
  /// Called in the task's place, with the cause, if an earlier error skips it. For one that another process
  /// awaits.
  std::function<void(const std::string&)> if_skipped{};
};

struct TaskOptions {
  Regions reads{};
  Regions writes{};      ///< Read and written.
  bool capture = false;  ///< In a plan, call the function once, and replay what it queued.
  std::string name{};
  bool whole_gpu = false;  ///< Ignore a reservation, as a cooperative launch or a large cluster must.
  /// What the function queues on the legacy default stream is part of the task. With false it must queue
  /// nothing there, and that stream is not held up by the task's inputs.
  bool default_stream = true;
};

namespace detail {

using Body = std::function<void(Stream)>;

/// A null core stands for the runtime of the declared arrays, else the default one.
Task submit_host_task(Core* core, Body body, const HostTaskOptions& options);
Task submit_callback(Core* core, Body body, const TaskOptions& options);
void count_as_written(const Task& task, const Operand* array);

/// Gives `submit` a Body that calls `function`, and keeps what that returns.
template <class Function, class Submit>
auto with_result(Function&& function, const Submit& submit) {
  using Result = std::remove_cvref_t<std::invoke_result_t<Function&, Stream>>;
  // A std::function must be copyable, and the user's function need not be.
  auto shared = std::make_shared<std::decay_t<Function>>(std::forward<Function>(function));
  if constexpr (std::is_void_v<Result>) {
    return submit([shared = std::move(shared)](Stream stream) { (*shared)(stream); }, nullptr);
  } else {
    auto value = std::make_shared<std::optional<Result>>();
    Task task =
        submit([shared = std::move(shared), value](Stream stream) { value->emplace((*shared)(stream)); },
               value.get());
    return Future<Result>(std::move(task), std::move(value));
  }
}

template <class Function>
auto host_task(Core* core, Function&& function, const HostTaskOptions& options) {
  auto call = [function = std::forward<Function>(function)](Stream) mutable { return function(); };
  return with_result(std::move(call),
                     [&](Body body, auto) { return submit_host_task(core, std::move(body), options); });
}

template <class Function>
auto task(Core* core, Function&& function, const TaskOptions& options) {
  using Result = std::remove_cvref_t<std::invoke_result_t<Function&, Stream>>;
  return with_result(std::forward<Function>(function), [&](Body body, [[maybe_unused]] auto value) {
    Task submitted = submit_callback(core, std::move(body), options);
    if constexpr (ArrayOperand<Result>) {
      const Operand array = *value ? operand_of(**value) : Operand();
      count_as_written(submitted, *value ? &array : nullptr);
    }
    return submitted;
  });
}

}  // namespace detail

/// Runs `function()` on a worker thread once its data is ready. Returns a Task, or a Future of its value.
template <std::invocable Function>
auto host_task(Function&& function, const HostTaskOptions& options = {}) {
  return detail::host_task(nullptr, std::forward<Function>(function), options);
}

/// Calls `function(stream)` on this thread, to queue another library's GPU work in its turn. An Array that it
/// returns counts as written. Blocks until the tasks that it needs have been issued.
template <std::invocable<Stream> Function>
auto task(Function&& function, const TaskOptions& options = {}) {
  return detail::task(nullptr, std::forward<Function>(function), options);
}

}  // namespace abreast
