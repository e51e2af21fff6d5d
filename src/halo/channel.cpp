#include "halo/channel.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

namespace abreast::detail::halo {

// Under MPI_THREAD_SERIALIZED too, a thread of ours might call MPI just as the user's does.
Channel::Turns Channel::turns_for(const Runtime& runtime, bool allows_any_thread) {
  static auto& mutex = *new std::mutex;
  static auto& by_device = *new std::map<std::string, Turns>;
  const std::string& device = runtime.device_info().id;
  const std::lock_guard lock(mutex);
  if (!by_device.contains(device))
    by_device[device] = {runtime.queue(allows_any_thread ? RunOn::own_thread : RunOn::caller),
                         runtime.empty<std::byte>(1), std::make_shared<Sentry::Line>()};
  return by_device[device];
}

Channel::Channel(std::unique_ptr<Communicator> mpi, const Runtime& runtime)
    : mpi_(std::move(mpi)),
      runtime_(runtime),
      agreement_(Handles::core(runtime), *mpi_, rank(), size(), std::bind_front(&Channel::await, this)) {}

void Channel::end_job(const std::string& cause) {
  if (size() == 1) return;
  std::fflush(stdout);
  fmt::print(stderr, "abreast: rank {} is ending the job. {}\n", rank(), cause);
  // Python's abort needs the GIL, whose holder may be waiting for the GPU.
  std::thread([] {
    std::this_thread::sleep_for(std::chrono::seconds(3));
    std::_Exit(EXIT_FAILURE);
  }).detach();
  mpi_->abort();
  std::_Exit(EXIT_FAILURE);
}

Task Channel::queue_up(std::function<void()> body, HostTaskOptions options) {
  options.queue = turns_.queue;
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
  const Notice notice = contacts_.log(Log::mpi).add(call);
  // The slowest rank never waits, and its notices would pile up.
  if (notice.number % CallLog::calls_remembered == 0) contacts_.listen();
  return static_cast<int>(1 + notice.digest % tags);
}

// MPI moves messages only inside its calls, so this spins at first.
void Channel::await(const std::function<bool()>& is_done, Seconds timeout) {
  constexpr auto spin_for = std::chrono::milliseconds(50);
  constexpr Seconds tell_after{1};
  bool has_told = false;
  for (const auto start = Clock::now(); !is_done();) {
    const Seconds waited = Clock::now() - start;
    if (waited < spin_for) {
      std::this_thread::yield();
      continue;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    const Notice latest = contacts_.log(Log::mpi).latest();
    is_open_ ? contacts_.listen() : arrivals_.look_around(waited);
    // Once, since a contact that is not in a halo's call lets notices pile up.
    if (is_open_ && waited > tell_after && latest.call.kind != Call::Kind::end &&
        !std::exchange(has_told, true))
      contacts_.tell(Log::mpi);
    if (waited > timeout)
      throw StateError(words_for_a_timeout(timeout, latest.call,
                                           is_open_ ? contacts_.silent_about(latest) : arrivals_.missing()));
  }
}

Task Channel::submit(const Call& call, Seconds timeout, Talk talk, HostTaskOptions options) {
  return queue_up(
      [this, call, timeout, talk = std::move(talk)] {
        talk(*mpi_, begin(call), [&] { await([&] { return mpi_->test(); }, timeout); });
      },
      std::move(options));
}

std::shared_ptr<Graph> Channel::capture(const Call& call, Seconds timeout,
                                        const std::function<std::shared_ptr<Graph>(NcclGroup&)>& make) {
  std::shared_ptr<Graph> graph;
  const auto capture = [&] { graph = make(*agreement_.nccl()); };
  sentry_ ? sentry_->prepare(call, timeout, capture) : capture();
  return graph;
}

Task Channel::submit(const Call& call, Seconds timeout, std::shared_ptr<Graph> graph, Operands reads,
                     Operands writes) {
  std::vector<Operand> operands(reads.begin(), reads.end());
  operands.insert(operands.end(), writes.begin(), writes.end());
  operands.push_back(operand_of(turns_.of_nccl));
  const auto witness = [self = shared_from_this(), call, timeout](const auto& run) {
    self->sentry_ ? self->sentry_->add(call, timeout, run) : self->agreement_.nccl()->check_health();
  };
  return detail::submit(
      Handles::core(runtime_),
      CollectiveCall{std::move(graph), std::make_shared<const Witness>(witness), reads.size()},
      call.kind == Call::Kind::sum ? "halo sum" : "halo messages", operands);
}

void Channel::post_a_sentry() {
  Sentry::Duties duties{std::bind_front(&Channel::end_job, this), nullptr};
  if (!facts_.allows_any_thread) {
    duties.hand_over = [this](std::function<void()> talk) {
      const auto unless_ended = [this, talk = std::move(talk)] {
        if (contacts_.log(Log::mpi).latest().call.kind != Call::Kind::end) talk();
      };
      queue_up(unless_ended, {.name = "comparing exchanges"});
    };
  }
  sentry_.emplace(contacts_, *agreement_.nccl(), *turns_.line, std::move(duties));
  std::thread([self = shared_from_this()] { self->sentry_->watch(); }).detach();
}

Agreed Channel::agree(Proposal proposal) {
  if (!this_thread_scope().can_get_results())
    throw StateError(
        "Halo: making one waits for the other ranks, which a recording or a task cannot. Make it "
        "beforehand.");
  contacts_.log(Log::nccl).add({Call::Kind::make});
  // The wait may be interrupted, so the task has its own copies.
  const auto agreed = std::make_shared<Agreed>();
  const auto compare = [this, proposal = std::move(proposal), agreed] {
    begin({Call::Kind::make, halos_});
    if (!is_open_) {
      mpi_->start_opening();
      await([&] { return mpi_->test(); }, proposal.timeout);
      arrivals_.leave();
      is_open_ = true;
    }
    *agreed = agreement_.reach(proposal);
    if (!agreed->problem.empty()) return;
    agreed->number = halos_++;
    for (const int peer : proposal.neighbours()) contacts_.add(peer);
    if (agreed->transport == HaloTransport::nccl && size() > 1 && !sentry_) post_a_sentry();
  };
  queue_up(compare, {.name = "making a halo"}).result();
  if (!agreed->problem.empty()) throw ArgumentError("Halo: " + agreed->problem);
  return *agreed;
}

void Channel::say_that_it_ends() {
  if (Handles::core(runtime_).forked() || is_closed_.exchange(true)) return;
  const auto tell = [this] {
    if (!is_open_) return;
    begin({Call::Kind::end});
    contacts_.tell(Log::nccl);
    contacts_.tell(Log::mpi);
  };
  try {
    // Not on the queue, which must stay free for the sentry.
    finish(*static_cast<const View*>(operand_of(turns_.of_nccl).data));
    contacts_.log(Log::nccl).add({Call::Kind::end});
    this_thread_scope().will_block();
    if (sentry_) sentry_->stop();
    finish(queue_up(tell, {.name = "ending halos"}));
  } catch (const Error& error) {
    end_job(error.what());
  }
}

// It has no timeout, since another rank may have much still to do.
void Channel::wait_for_the_others() {
  if (Handles::core(runtime_).forked() || has_waited_.exchange(true)) return;
  const auto wait = [this] {
    if (is_open_) await([&] { return contacts_.listen(), contacts_.have_all_ended(); }, Seconds::max());
  };
  try {
    finish(queue_up(wait, {.name = "ending halos"}));
  } catch (const Error& error) {
    end_job(error.what());
  }
}

std::shared_ptr<Channel> make_channel(std::unique_ptr<Communicator> mpi, const HaloOptions& options) {
  return std::make_shared<Channel>(std::move(mpi), options.runtime ? *options.runtime : Runtime());
}

void close(std::span<const std::shared_ptr<Channel>> channels) {
  for (const std::shared_ptr<Channel>& each : channels) each->say_that_it_ends();
  for (const std::shared_ptr<Channel>& each : channels) each->wait_for_the_others();
}

void end_job(Channel& channel, const std::string& cause) { channel.end_job(cause); }

}  // namespace abreast::detail::halo
