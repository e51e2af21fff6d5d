#include "engine/hold.hpp"

#include <algorithm>

#include "engine/engine.hpp"

namespace abreast::detail {

void Hold::note_new(Engine& engine) {
  std::erase(engines_, &engine);
  engines_.push_back(&engine);
  if (outer_ != nullptr) outer_->note(engine);
}

void Hold::owe(Engine& engine, Stream stream, TaskId task) {
  const auto found = std::ranges::find_if(
      debts_, [&](const Debt& debt) { return debt.engine == &engine && debt.stream == stream; });
  Debt& debt = found != debts_.end() ? *found : debts_.emplace_back(Debt{&engine, stream});
  engine.graph.tasks.append(debt.tasks, task);
}

void Hold::end() noexcept {
  ended_ = true;
  for (Engine* engine : engines_) {
    if (engine->forked || (outer_ != nullptr && !outer_->ended_)) continue;
    const Lock lock(engine->mutex);
    engine->start_window();
  }
  for (const Debt& debt : debts_) {
    if (debt.engine->forked) continue;
    Lock lock(debt.engine->mutex);
    debt.engine->waits.hand_over(debt.stream, debt.tasks, lock);
  }
}

}  // namespace abreast::detail
