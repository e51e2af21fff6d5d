#include "cpu/stored_step.hpp"

#include <algorithm>

namespace abreast::detail::cpu {

StoredStep::StoredStep(const Step& step)
    : work_(step.work), at_(step.at), share_(step.share), after_(step.after.begin(), step.after.end()) {
  const Launch* only = nullptr;
  const auto given = launches_of(step.work, only);
  if (given.empty()) return;

  const std::size_t size = given.front()->arguments.size();
  arguments_.resize(size * given.size());
  launches_.reserve(given.size());
  for (const Launch* launch : given) {
    const auto own = std::span(arguments_).subspan(launches_.size() * size, size);
    std::ranges::copy(launch->arguments, own.begin());
    launches_.emplace_back(*launch).arguments = own;
    members_.push_back(&launches_.back());
  }
}

Step StoredStep::view() const {
  Step step{.work = work_, .at = at_, .after = after_, .share = share_};
  if (std::holds_alternative<Launch>(work_)) step.work = launches_.front();
  if (std::holds_alternative<Batch>(work_)) step.work = Batch{members_};
  return step;
}

}  // namespace abreast::detail::cpu
