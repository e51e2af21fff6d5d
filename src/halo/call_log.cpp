#include "halo/call_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "abreast/error.hpp"
#include "front/wording.hpp"

namespace abreast::detail::halo {

std::string words_for(const Call& call) {
  if (call.kind == Call::Kind::make) return "the making of a halo";
  if (call.kind == Call::Kind::end) return "its end";
  const char* verb = call.kind == Call::Kind::sum      ? "sum"
                     : call.kind == Call::Kind::update ? "update"
                                                       : "accumulate";
  return fmt::format("halo {}'s {} of {} x {}{}", call.halo, verb, call.values, element_name(call.element),
                     call.other_fields != 0 ? " and other fields" : "");
}

std::uint64_t mixed(std::uint64_t digest, std::uint64_t value) {
  digest = (digest ^ value) * 0x9E3779B97F4A7C15;
  return (digest ^ digest >> 29) + 1;
}

std::uint64_t mixed(std::uint64_t digest, Element element, std::uint64_t values) {
  return mixed(mixed(digest, values),
               std::uint64_t{element.size} << 8 | static_cast<std::uint64_t>(element.scalar));
}

Notice CallLog::add(const Call& call) {
  const std::lock_guard lock(mutex_);
  Notice next = history_.back();
  if (next.call.kind == Call::Kind::end)
    throw StateError("A halo was used after MPI had ended. Make its last exchange before MPI_Finalize.");
  ++next.number;
  next.call_before = std::exchange(next.call, call);
  next.digest = mixed(next.digest, std::uint64_t{call.halo} << 8 | static_cast<std::uint64_t>(call.kind));
  next.digest = mixed(mixed(next.digest, call.other_fields), call.element, call.values);
  history_.push_back(next);
  if (history_.size() > calls_remembered) history_.pop_front();
  return next;
}

Notice CallLog::latest() const {
  const std::lock_guard lock(mutex_);
  return history_.back();
}

// A notice of a call that is yet to come here says nothing: if the two differ, this rank will tell its own.
void CallLog::compare_with(const Notice& theirs) const {
  const std::lock_guard lock(mutex_);
  const Notice& latest = history_.back();
  const bool is_forgotten = theirs.number < history_.front().number;
  if (is_forgotten ? theirs.call.kind != Call::Kind::end
                   : theirs.number > latest.number && latest.call.kind != Call::Kind::end)
    return;
  const Notice& ours =
      is_forgotten ? latest : history_[std::min(theirs.number, latest.number) - history_.front().number];
  if (ours.digest == theirs.digest) return;
  const auto both = [&](std::uint64_t number, const Call& their_call, const Call& our_call) {
    return fmt::format("Rank {} came to {} as exchange {}, where rank {} came to {}", theirs.rank,
                       words_for(their_call), number, ours.rank, words_for(our_call));
  };
  throw StateError(fmt::format(
      "{}. Every rank must make the same calls in the same order, even one with no neighbours. An exception "
      "may have ended one early.",
      ours.call != theirs.call ? both(theirs.number, theirs.call, ours.call)
      : ours.call_before != theirs.call_before && ours.number == theirs.number
          ? both(theirs.number - 1, theirs.call_before, ours.call_before)
          : fmt::format("Ranks {} and {} made different exchanges before number {}", ours.rank, theirs.rank,
                        theirs.number)));
}

}  // namespace abreast::detail::halo
