#include "engine/hold.hpp"

#include <algorithm>

#include "engine/engine.hpp"

namespace abreast::detail {

void Hold::note_new(Engine& engine) {
  std::erase(engines_, &engine);
  engines_.push_back(&engine);
  if (outer_ != nullptr) outer_->note(engine);
}

void Hold::owe(Engine& engine, Stream stream, TaskId task, std::span<const Access> wholes) {
  const auto found = std::ranges::find_if(
      debts_, [&](const Debt& debt) { return debt.engine == &engine && debt.stream == stream; });
  Debt& debt = found != debts_.end() ? *found : debts_.emplace_back(Debt{&engine, stream});
  engine.graph.tasks.append(debt.tasks, task);
  debt.paid.clear();
  for (const Access& whole : wholes) engine.graph.tasks.append(debt.with_parts_of[whole.range], task);
}

void Hold::owed_before(Engine& engine, const Access& access, std::vector<Dependency>& found) const {
  std::vector<Dependency> earlier;
  engine.graph.hazards.conflicts(access, earlier);
  for (const Debt& debt : debts_) {
    if (debt.engine != &engine) continue;
    for (const auto& [whole, tasks] : debt.with_parts_of) {
      if (!whole.overlaps(access.range)) continue;
      for (const TaskId task : tasks) earlier.push_back({task, {Via::Kind::everything}});
    }
  }
  while (!earlier.empty()) {
    const Dependency dependency = earlier.back();
    const TaskRecord* task = engine.graph.tasks.find(dependency.task);
    earlier.pop_back();
    if (task == nullptr) continue;
    const bool is_owed = std::ranges::any_of(debts_, [&](const Debt& debt) {
      return debt.engine == &engine && std::ranges::find(debt.tasks, task->id) != debt.tasks.end();
    });
    if (is_owed) {
      found.push_back(dependency);
    } else if (is<Join>(task->operation)) {  // it stands for many readers
      earlier.insert(earlier.end(), task->dependencies.begin(), task->dependencies.end());
    }
  }
}

void Hold::end() noexcept {
  ended_ = true;
  for (Engine* engine : engines_) {
    if (engine->forked || (outer_ != nullptr && !outer_->ended_)) continue;
    const Lock lock(engine->mutex);
    engine->start_window();
  }
  pay(std::nullopt);
}

void Hold::pay(std::optional<Stream> also) {
  for (Debt& debt : debts_) {
    for (Stream stream : {debt.stream, also.value_or(debt.stream)}) {
      if (debt.engine->forked || std::ranges::count(debt.paid, stream) != 0) continue;
      Lock lock(debt.engine->mutex);
      debt.engine->waits.hand_over(stream, debt.tasks, lock);
      debt.paid.push_back(stream);
    }
  }
}

}  // namespace abreast::detail
