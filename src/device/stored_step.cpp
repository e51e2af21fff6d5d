#include "device/stored_step.hpp"

#include <algorithm>

namespace abreast::detail {

StoredStep::StoredStep(const Step& step)
    : work_(step.work), at_(step.at), share_(step.share), after_(step.after.begin(), step.after.end()) {
  const Launch* only = nullptr;
  const auto given = launches_of(step.work, only);
  if (given.empty()) return;

  const std::size_t size = given.front()->arguments.size();
  arguments_.resize(size * given.size());
  launches_.resize(given.size());
  for (std::size_t member = 0; member < given.size(); ++member) {
    launches_[member].arguments = std::span(arguments_).subspan(member * size, size);
    set_launch(member, *given[member]);
    members_.push_back(&launches_[member]);
  }
}

Step StoredStep::view() const {
  Step step{.work = work_, .at = at_, .after = after_, .share = share_};
  if (std::holds_alternative<Launch>(work_)) step.work = launches_.front();
  if (std::holds_alternative<Batch>(work_)) step.work = Batch{members_};
  return step;
}

bool StoredStep::set_launch(std::size_t member, const Launch& launch) {
  Launch& stored = launches_[member];
  const auto own = std::span(arguments_).subspan(member * launch.arguments.size(), launch.arguments.size());
  const bool same = stored.grid == launch.grid && stored.block == launch.block &&
                    stored.shared_bytes == launch.shared_bytes && std::ranges::equal(own, launch.arguments);
  std::ranges::copy(launch.arguments, own.begin());
  stored = launch;
  stored.arguments = own;
  return !same;
}

}  // namespace abreast::detail
