#include "halo/arrivals.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <utility>

#include "abreast/error.hpp"
#include "halo/contacts.hpp"
#include "system/ranks.hpp"

namespace abreast::detail::halo {

// Without the job's name, that of an earlier job might be found.
std::string name_of_its_end(int rank_in_the_world) {
  return job_name().empty() ? "" : fmt::format("abreast-{}-{}-ended", job_name(), rank_in_the_world);
}

std::string Arrivals::name_of_its_wait(int rank) const {
  return fmt::format("abreast-{}-{}-waits", job_name(), facts_.members[static_cast<std::size_t>(rank)]);
}

void Arrivals::look_around(Seconds waited) {
  constexpr Seconds between_looks{0.5};
  constexpr Seconds before_warning{5};
  if (waited < next_look_) return;
  next_look_ = waited + between_looks;
  if (!is_published_) {
    mpi_.set_published(name_of_its_wait(facts_.rank), true);
    is_published_ = mpi_.is_published(name_of_its_wait(facts_.rank));
    if (!is_published_) next_look_ = Seconds::max();
    return;
  }
  missing_.clear();
  const auto size = static_cast<int>(facts_.members.size());
  for (int peer = (facts_.rank + 1) % size; peer != facts_.rank && !mpi_.is_published(name_of_its_wait(peer));
       peer = (peer + 1) % size) {
    const std::string end = name_of_its_end(facts_.members[static_cast<std::size_t>(peer)]);
    if (!end.empty() && mpi_.is_published(end))
      throw StateError(fmt::format(
          "Rank {} has ended without making its halo. Every rank must make one, even with no neighbours.",
          peer));
    missing_.push_back(peer);
  }
  if (waited < before_warning || missing_.empty() || std::exchange(has_warned_, true)) return;
  fmt::print(stderr,
             "abreast: rank {} has waited {:.0f} s for {} to make a halo, as every rank must. It waits on "
             "until the halo's timeout.\n",
             facts_.rank, waited.count(), words_for_ranks(missing_));
}

void Arrivals::leave() {
  if (is_published_) mpi_.set_published(name_of_its_wait(facts_.rank), false);
}

}  // namespace abreast::detail::halo
