#include "watch/replays.hpp"

namespace abreast::detail::watch {

void Replays::add(const Work& work, Stream stream) {
  has_tasks_ = true;
  device_.queue(work, stream);
}

void Replays::order(Stream earlier, Stream later) { device_.order(earlier, later); }

void Replays::end() noexcept {
  try {
    if (has_tasks_) device_.call([&](Stream) { driver_.cuCtxSynchronize(); }, nullptr);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the device is dead, or the driver gone
  }
  is_gone_ = true;
}

}  // namespace abreast::detail::watch
