#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "abreast/stream.hpp"
#include "program/access.hpp"

namespace abreast::detail {

class Core;
class Engine;

/// A `concurrent` scope: what must happen at its end.
class Hold {
 public:
  explicit Hold(Hold* outer) : outer_(outer) {}

  Hold* outer() const { return outer_; }

  void note(Engine& engine) {
    if (engines_.empty() || engines_.back() != &engine) note_new(engine);
  }

  /// Another library's stream must follow the task after the scope. Called under that engine's lock.
  void owe(Engine& engine, Stream stream, TaskId task, std::span<const Access> wholes);

  /// Appends the unfinished tasks that a stream is owed, and that this access would have to follow. Called
  /// under that engine's lock.
  void owed_before(Engine& engine, const Access& access, std::vector<Dependency>& found) const;

  /// Makes each stream follow the tasks that it is owed so far, and this one follow them all.
  void pay(std::optional<Stream> also);

  /// An inner scope leaves the window to the outer one, but settles with its own streams.
  void end() noexcept;

  std::function<void(Core&)> before_first_debt;  // the front calls it, outside the lock

 private:
  struct Debt {
    Engine* engine = nullptr;
    Stream stream = nullptr;
    std::vector<TaskId> tasks{};
    std::vector<Stream> paid{};                            // since its last task
    std::map<Range, std::vector<TaskId>> with_parts_of{};  // a library's kernel names an array by its start
  };

  void note_new(Engine& engine);

  Hold* outer_;
  bool ended_ = false;  // a coroutine's scope may outlast the one around it
  std::vector<Engine*> engines_;
  std::vector<Debt> debts_;
};

}  // namespace abreast::detail
