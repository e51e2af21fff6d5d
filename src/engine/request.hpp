#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "abreast/host_task.hpp"
#include "engine/failures.hpp"

namespace abreast::detail {

/// What a Callback or a HostTask calls, for one submission.
struct TaskFunction {
  std::shared_ptr<const Body> body{};
  std::shared_ptr<const decltype(HostTaskOptions::if_skipped)> if_skipped{};
  std::shared_ptr<HostQueue> queue{};
  std::vector<Access> declared{};              // what the body may touch
  std::shared_ptr<const Bindings> bindings{};  // the parameters of the plan's run that this is part of
  std::string why_skipped{};                   // only for `if_skipped`
};

/// Something that is dropped once a task has finished.
struct Owned {
  std::shared_ptr<const void> owner;
  Range memory{};
  bool ours = false;  // nothing in it is the user's, so any thread may drop it
};

/// What a task has to do with the streams that other libraries have current when it is submitted.
enum class CurrentStreams : std::uint8_t {
  ignored,
  followed,  // it may use their memory without saying so
  shared,    // it uses memory that they use too
};

/// A task as it is submitted: a program of one, checked and packed on the caller's stack.
struct Request {
  Operation operation{};    // a Launch's arguments are below
  std::string_view name{};  // empty for a launch named after its kernel
  Priority priority = Priority::ordinary;
  bool at_once = false;         // no scope holds it
  bool barrier = false;         // it may reach any memory
  bool leads = false;           // see Node
  bool host_may_touch = false;  // some of its memory, while it runs
  boost::container::small_vector<Access, 8> accesses{};
  boost::container::small_vector<std::byte, 256> arguments{};
  boost::container::small_vector<Stream, 2> streams{};  // of the other libraries whose memory it uses
  CurrentStreams current_streams = CurrentStreams::ignored;
  bool owes_streams = true;                  // they are to follow the task, as the task follows them
  const char* why_not_capturable = nullptr;  // into another library's graph; a sentence, and the fix
  boost::container::small_vector<Owned, 2> owned{};
  std::vector<Dependency> after{};  // beyond what its accesses give
  std::vector<Access> wholes{};     // the arrays that it uses only parts of
  std::shared_ptr<Outcome> outcome{};
  std::vector<const Witness*> witnesses{};  // of the collective work in it

  std::string_view shown_name() const { return name.empty() ? name_of(operation) : name; }
  std::span<const Access> touched() const { return {accesses.data(), accesses.size()}; }

  /// Valid until the request moves.
  Operation with_arguments() const {
    Operation whole = operation;
    if (auto* launch = std::get_if<Launch>(&whole)) launch->arguments = {arguments.data(), arguments.size()};
    return whole;
  }

  /// For the operation to point at.
  template <class Object>
  Object* keep(Object object) {
    auto kept = std::make_shared<Object>(std::move(object));
    owned.push_back({kept});
    return kept.get();
  }

  void add_stream(Stream stream) {
    if (std::ranges::find(streams, stream) == streams.end()) streams.push_back(stream);
  }
};

}  // namespace abreast::detail
