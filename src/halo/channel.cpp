#include "halo/channel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "abreast/error.hpp"
#include "front/handles.hpp"
#include "front/wording.hpp"

namespace abreast::detail::halo {
namespace {

constexpr std::size_t calls_remembered = 4096;
constexpr Seconds before_telling{1};

std::string words_for(const Call& call) {
  if (call.kind == Call::Kind::make) return "the making of a halo";
  if (call.kind == Call::Kind::end) return "its end";
  const char* verb = call.kind == Call::Kind::sum      ? "sum"
                     : call.kind == Call::Kind::update ? "update"
                                                       : "accumulate";
  return fmt::format("halo {}'s {} of {} x {}", call.halo, verb, call.values, element_name(call.element));
}

std::uint64_t mixed(std::uint64_t digest, std::uint64_t value) {
  digest = (digest ^ value) * 0x9E3779B97F4A7C15;
  return (digest ^ digest >> 29) + 1;
}

// All groups share one, or two ranks could each be waiting in a different group's exchange. Under
// MPI_THREAD_SERIALIZED too, a thread of ours might call MPI just as the user's does.
Queue queue_for(const Runtime& runtime, bool allows_any_thread) {
  static auto& mutex = *new std::mutex;
  static auto& queues = *new std::map<std::string, Queue>;
  const std::string& device = runtime.device_info().id;
  const std::lock_guard lock(mutex);
  if (!queues.contains(device))
    queues[device] = runtime.queue(allows_any_thread ? RunOn::own_thread : RunOn::caller);
  return queues[device];
}

}  // namespace

Channel::Channel(std::unique_ptr<Transport> transport, const Runtime& runtime)
    : transport_(std::move(transport)),
      rank_(transport_->rank()),
      size_(transport_->size()),
      runtime_(runtime),
      queue_(queue_for(runtime, transport_->allows_any_thread())),
      contacts_{(rank_ + 1) % size_, (rank_ + size_ - 1) % size_} {}

void Channel::end_job(const std::string& cause) {
  if (size_ == 1) return;
  std::fflush(stdout);
  fmt::print(stderr, "abreast: rank {} is ending the job. {}\n", rank_, cause);
  transport_->abort();
  std::_Exit(EXIT_FAILURE);
}

Task Channel::queue_up(std::function<void()> body, HostTaskOptions options) {
  options.queue = queue_;
  options.if_skipped = [self = shared_from_this(), name = options.name](const std::string& cause) {
    self->end_job(
        fmt::format("Its \"{}\" task was skipped, and other ranks would wait for it: {}", name, cause));
  };
  return runtime_.host_task(
      [self = shared_from_this(), body = std::move(body)] {
        try {
          body();
        } catch (const std::exception& error) {
          self->end_job(error.what());
          throw;
        }
      },
      options);
}

// Gives the call's tag, in the range that every MPI has.
int Channel::begin(const Call& call) {
  constexpr std::uint64_t tags = 32767;
  if (!history_.empty() && history_.back().call.kind == Call::Kind::end)
    throw StateError("A halo was used after MPI had ended. Make its last exchange before MPI_Finalize.");
  Notice next = history_.empty() ? Notice{} : history_.back();
  for (const std::uint64_t part :
       {std::uint64_t{call.halo} << 8 | static_cast<std::uint64_t>(call.kind), call.values,
        std::uint64_t{call.element.size} << 8 | static_cast<std::uint64_t>(call.element.scalar)})
    next.digest = mixed(next.digest, part);
  history_.push_back({next.number + 1, next.digest, call});
  if (history_.size() > calls_remembered) history_.pop_front();
  // The slowest rank never waits, and its notices would pile up.
  if (history_.back().number % calls_remembered == 0) read_notices();
  return static_cast<int>(1 + next.digest % tags);
}

void Channel::tell_contacts() {
  const Notice& notice = sent_.emplace_back(history_.back());
  for (const int peer : contacts_) transport_->notify(peer, std::as_bytes(std::span(&notice, 1)));
}

// A notice of a call that is yet to come here is dropped: if the two differ, this rank will wait and tell its
// own.
void Channel::read_notices() {
  Notice theirs;
  while (const std::optional<int> peer =
             transport_->take_notice(std::as_writable_bytes(std::span(&theirs, 1)))) {
    if (theirs.call.kind == Call::Kind::end) ended_.insert(*peer);
    const Notice& latest = history_.back();
    if (theirs.number < history_.front().number ||
        (theirs.number > latest.number && latest.call.kind != Call::Kind::end))
      continue;
    const Notice& ours = history_[std::min(theirs.number, latest.number) - history_.front().number];
    if (ours.digest == theirs.digest) continue;
    throw StateError(
        fmt::format("{}. Every rank must make the same calls in the same order, even one with no neighbours. "
                    "An exception may have ended one early.",
                    ours.call == theirs.call
                        ? fmt::format("Ranks {} and {} made different exchanges before number {}", rank_,
                                      *peer, theirs.number)
                        : fmt::format("Rank {} came to {} as exchange {}, where rank {} came to {}", *peer,
                                      words_for(theirs.call), theirs.number, rank_, words_for(ours.call))));
  }
}

// MPI moves messages only inside its calls, so this spins at first.
void Channel::await(const std::function<bool()>& is_done, Seconds timeout) {
  using Clock = std::chrono::steady_clock;
  constexpr auto spin_for = std::chrono::milliseconds(50);
  bool has_told = history_.back().call.kind == Call::Kind::end;
  for (const auto start = Clock::now(); !is_done();) {
    const auto waited = Clock::now() - start;
    if (waited < spin_for) {
      std::this_thread::yield();
      continue;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    if (is_open_ && waited > before_telling && !std::exchange(has_told, true)) tell_contacts();
    if (is_open_) read_notices();
    if (waited > timeout)
      throw StateError(
          fmt::format("It has waited {:g} s for other ranks, in {}. One may have skipped it and be waiting "
                      "in MPI. If one is only "
                      "slow, give the halo a longer timeout.",
                      timeout.count(), words_for(history_.back().call)));
  }
}

void Channel::await_requests(Seconds timeout) {
  await([&] { return transport_->test(); }, timeout);
}

Task Channel::submit(const Call& call, Seconds timeout, Talk talk, HostTaskOptions options) {
  return queue_up(
      [this, call, timeout, talk = std::move(talk)] {
        talk(*transport_, begin(call), [&] { await_requests(timeout); });
      },
      std::move(options));
}

// That of the first rank which has one.
std::string Channel::problem_anywhere(const HaloLists& send, const HaloLists& receive, std::string problem,
                                      Seconds timeout) {
  constexpr std::int64_t unusable = -1;
  constexpr int longest = 1024;
  const auto count_for = [](const HaloLists& lists, int peer) {
    return lists.contains(peer) ? std::ssize(lists.at(peer)) : 0;
  };
  std::vector<std::int64_t> counts(static_cast<std::size_t>(size_));
  for (int peer = 0; std::int64_t& count : counts)
    count = problem.empty() ? count_for(send, peer++) : unusable;
  transport_->start_all_to_all(counts);
  await_requests(timeout);

  if (!problem.empty()) problem = fmt::format("On rank {}, {}", rank_, problem);
  for (int peer = 0; const std::int64_t count : counts) {
    if (problem.empty() && count != unusable && count != count_for(receive, peer))
      problem = fmt::format(
          "The lists disagree: rank {0}'s send[{1}] has {2} indices, but rank {1}'s receive[{0}] has {3}. "
          "Give both the same "
          "nodes, in the same order.",
          peer, rank_, count, count_for(receive, peer));
    ++peer;
  }
  std::vector<std::uint32_t> has_one(counts.size());
  has_one[static_cast<std::size_t>(rank_)] = problem.empty() ? 0 : 1;
  transport_->start_sum(has_one.data(), size_, Scalar::uint32);
  await_requests(timeout);

  const auto first = std::ranges::find(has_one, 1U) - has_one.begin();
  if (first == size_) return "";
  if (first != rank_) problem.clear();
  problem.resize(longest);
  transport_->start_sum(problem.data(), longest, Scalar::uint8);
  await_requests(timeout);
  return problem.substr(0, problem.find('\0'));
}

std::uint32_t Channel::agree(const HaloLists& send, const HaloLists& receive, const std::string& problem,
                             Seconds timeout) {
  if (!this_thread_scope().can_get_results())
    throw StateError(
        "Halo: making one waits for the other ranks, which a recording or a task cannot. Make it "
        "beforehand.");
  // The wait may be interrupted, so the task has its own copies.
  const auto outcome = std::make_shared<std::pair<std::string, std::uint32_t>>();
  const auto compare = [this, send, receive, problem, timeout, outcome] {
    begin({Call::Kind::make, halos_});
    if (!is_open_) {
      transport_->start_opening();
      await_requests(timeout);
      is_open_ = true;
    }
    *outcome = {problem_anywhere(send, receive, problem, timeout), halos_};
    if (!outcome->first.empty()) return;
    ++halos_;
    for (const HaloLists* lists : {&send, &receive}) {
      for (const auto& [peer, list] : *lists) {
        if (!list.empty()) contacts_.insert(peer);
      }
    }
  };
  queue_up(compare, {.name = "making a halo"}).result();
  if (!outcome->first.empty()) throw ArgumentError("Halo: " + outcome->first);
  return outcome->second;
}

// It has no timeout, since another rank may have much still to do.
void Channel::close() {
  if (Handles::core(runtime_).forked() || is_closed_.exchange(true)) return;
  const auto take_leave = [this] {
    if (!is_open_) return;
    begin({Call::Kind::end});
    tell_contacts();
    await([&] { return read_notices(), std::ranges::includes(ended_, contacts_); }, Seconds(INFINITY));
  };
  try {
    finish(queue_up(take_leave, {.name = "ending halos"}));
  } catch (const Error& error) {
    end_job(error.what());
  }
}

std::shared_ptr<Channel> make_channel(std::unique_ptr<Transport> transport, const HaloOptions& options) {
  return std::make_shared<Channel>(std::move(transport), options.runtime ? *options.runtime : Runtime());
}

void close(Channel& channel) { channel.close(); }
void end_job(Channel& channel, const std::string& cause) { channel.end_job(cause); }

}  // namespace abreast::detail::halo
