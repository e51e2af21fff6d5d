#include "halo/contacts.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace abreast::detail::halo {

Contacts::Contacts(Communicator& mpi, int rank, int size)
    : mpi_(mpi), logs_{CallLog(rank, Log::mpi), CallLog(rank, Log::nccl)} {
  add((rank + 1) % size);
  add((rank + size - 1) % size);
}

void Contacts::add(int peer) {
  const std::lock_guard lock(mutex_);
  if (peer != log(Log::mpi).latest().rank) heard_.try_emplace(peer);
}

void Contacts::tell(Log which, std::uint64_t held_up_at) {
  // MPI has long since copied a small message that is this old.
  constexpr std::size_t most_kept = 1 << 16;
  const std::lock_guard lock(mutex_);
  if (sent_.size() == most_kept) sent_.pop_front();
  Notice& notice = sent_.emplace_back(log(which).latest());
  notice.held_up_at = held_up_at;
  for (const auto& [peer, heard] : heard_) mpi_.notify(peer, std::as_bytes(std::span(&notice, 1)));
}

void Contacts::listen() {
  const std::lock_guard lock(mutex_);
  for (Notice theirs; mpi_.take_notice(std::as_writable_bytes(std::span(&theirs, 1)));) {
    heard_[theirs.rank].at(static_cast<std::size_t>(theirs.log)) = theirs;
  }
  // This rank may only now have come to a call that it was told of earlier.
  for (const auto& [peer, both] : heard_) {
    for (const Notice& heard : both) {
      if (heard.number != 0) log(heard.log).compare_with(heard);
    }
  }
}

std::vector<int> Contacts::ended() const {
  const std::lock_guard lock(mutex_);
  std::vector<int> found;
  for (const auto& [peer, both] : heard_) {
    if (both.front().call.kind == Call::Kind::end) found.push_back(peer);
  }
  return found;
}

bool Contacts::have_all_ended() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(
      heard_, [](const auto& each) { return each.second.front().call.kind == Call::Kind::end; });
}

std::vector<int> Contacts::silent_about(const Notice& call) const {
  const std::lock_guard lock(mutex_);
  std::vector<int> silent;
  for (const auto& [peer, both] : heard_) {
    const Notice& heard = both.at(static_cast<std::size_t>(call.log));
    if (heard.number < call.number || (heard.held_up_at != 0 && heard.held_up_at <= call.number))
      silent.push_back(peer);
  }
  return silent;
}

std::string words_for_ranks(const std::vector<int>& ranks) {
  constexpr std::size_t most_named = 8;
  if (ranks.size() == 1) return fmt::format("rank {}", ranks.front());
  const auto named = std::span(ranks).first(std::min(ranks.size() - 1, most_named));
  return fmt::format("ranks {} and {}", fmt::join(named, ", "),
                     named.size() + 1 == ranks.size() ? std::to_string(ranks.back())
                                                      : fmt::format("{} more", ranks.size() - named.size()));
}

std::string words_for_a_timeout(Seconds timeout, const Call& call, const std::vector<int>& missing) {
  return fmt::format(
      "It has waited {:g} s for other ranks, in {}{}. One may have skipped it, and be waiting in MPI or in a "
      "halo of other ranks. If one "
      "is only slow, give the halo a longer timeout.",
      timeout.count(), words_for(call),
      missing.empty() ? "" : ", with no word from " + words_for_ranks(missing));
}

}  // namespace abreast::detail::halo
