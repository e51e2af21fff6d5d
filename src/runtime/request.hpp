#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "abreast/host_task.hpp"
#include "device/step.hpp"
#include "runtime/failures.hpp"
#include "schedule/access.hpp"
#include "schedule/durations.hpp"

namespace abreast::detail {

class HostQueue;
class StoredGraph;
struct Bindings;
struct LoadedKernel;

/// Who carries a task out.
enum class Runner : std::uint8_t {
  device,
  stream,   // a callback on the submitting thread, with a lane lent to it
  host,     // a worker, or a queue
  caller,   // the submitting thread, once the data is ready
  release,  // nobody: it keeps memory alive until the tasks before it have finished
};

using IfSkipped = decltype(HostTaskOptions::if_skipped);

/// New arguments for one launch in a graph.
struct Patch {
  std::uint32_t step = 0;
  std::uint32_t member = 0;
  std::vector<std::byte> arguments;
};

/// What few tasks have. A plain launch has none of it, and so needs no heap.
struct Extras {
  std::shared_ptr<const Body> body{};
  std::shared_ptr<const IfSkipped> if_skipped{};
  std::string why_skipped{};  // only for `if_skipped`
  std::shared_ptr<HostQueue> queue{};
  std::shared_ptr<Outcome> outcome{};
  std::shared_ptr<const Bindings> bindings{};  // the parameters of the plan's run that this is part of
  StoredGraph* graph = nullptr;                // replayed after `patches`
  std::vector<Patch> patches{};
  std::vector<Access> declared{};               // what the body may touch
  std::shared_ptr<const void> owned{};          // dropped on a user's thread when the task has finished
  std::shared_ptr<const void> streams_owner{};  // keeps other libraries' streams from being destroyed
  std::vector<TaskId> after{};                  // beyond what its accesses give
  std::shared_ptr<Durations> stopwatch{};       // gets the time that its graph took
  bool whole_gpu = false;
  bool default_stream = false;       // the body may queue work on the legacy one
  bool any_thread_may_drop = false;  // nothing in it is the user's
};

/// Something to drop once the tasks on `range`, and the task `after`, have finished.
struct Release {
  std::shared_ptr<const void> owned;
  Range range{};
  TaskId after = 0;
  bool ours = false;  // the runtime's own memory, which no later task can mean
};

/// Another library's memory, kept until the task has finished.
struct Borrowed {
  std::shared_ptr<const void> owner;
  Range range;
};

/// What a task has to do with the streams that other libraries have current when it is submitted.
enum class CurrentStreams : std::uint8_t {
  ignored,
  followed,  // it may use their memory without saying so
  shared,    // it uses memory that they use too
};

/// A task as it is submitted, checked and packed.
struct Request {
  Runner runner = Runner::device;
  Work work{};  // a Launch's arguments are below
  LoadedKernel* kernel = nullptr;
  std::string_view name{};  // empty for a launch named after its kernel
  Priority priority = Priority::ordinary;
  bool barrier = false;  // it may reach any memory
  boost::container::small_vector<std::byte, 256> arguments{};
  boost::container::small_vector<Access, 12> accesses{};
  boost::container::small_vector<Stream, 2> streams{};  // of the other libraries whose memory it uses
  CurrentStreams current_streams = CurrentStreams::ignored;
  bool owes_streams = true;                  // they are to follow the task, as the task follows them
  const char* why_not_capturable = nullptr;  // into another library's graph; a sentence, and the fix
  boost::container::small_vector<Borrowed, 2> borrowed{};
  std::unique_ptr<Extras> extras{};

  Extras& more() {
    if (!extras) extras = std::make_unique<Extras>();
    return *extras;
  }

  void add_stream(Stream stream) {
    if (std::ranges::find(streams, stream) == streams.end()) streams.push_back(stream);
  }
};

}  // namespace abreast::detail
