#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "front/recording.hpp"

namespace abreast::detail {

/// A scope that a language has opened, and keeps for itself: on its stack, or for each coroutine.
class OpenScope {
 public:
  enum class Kind : std::uint8_t { concurrent, urgent, record, record_tuned };

  /// It lies inside this thread's scope, whose own must outlive it. Throws StateError for a nested recording.
  explicit OpenScope(Kind kind);
  OpenScope(OpenScope&&) noexcept;
  ~OpenScope();

  /// Call it for each open scope, from the innermost outwards.
  void apply(Scope& scope) const {
    if (scope.hold == nullptr) scope.hold = hold_.get();
    if (scope.recording == nullptr) scope.recording = recording.get();
    scope.urgent = scope.urgent || kind_ == Kind::urgent;
  }

  /// In a concurrent scope, `act` is called before the first task on another library's memory.
  void before_sharing(std::function<void(Core&)> act);

  /// Makes that library's stream follow the scope's tasks that these accesses conflict with, as the scope's
  /// end would. Gives nothing if there are none, and else the name of one. That is empty where they only may
  /// conflict, as a task that may reach any memory does.
  std::optional<std::string> put_ahead_of(Core& core, Stream stream, std::span<const Access> accesses) const;

  /// Makes other libraries' streams follow all of the scope's tasks on their memory, as its end would, and
  /// that stream too.
  void put_all_ahead(std::optional<Stream> stream) const;

  /// Starts what it holds. It must no longer apply.
  void end() noexcept;

  /// Takes its recording.
  Plan plan();

  std::unique_ptr<Recording> recording;

 private:
  Kind kind_;
  std::unique_ptr<Hold> hold_;
  std::thread::id opened_on_ = std::this_thread::get_id();
};

}  // namespace abreast::detail
