#include "halo/agreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <set>
#include <thread>

namespace abreast::detail::halo {
namespace {

constexpr std::array transport_names{"best", "nccl", "cuda-aware-mpi", "staged"};

// Open MPI's way to ask, and then that of MPICH and its relatives, in which CUDA is kind 0.
bool says_it_is_cuda_aware(const Communicator& mpi) {
  if (void* const query = mpi.function("MPIX_Query_cuda_support"))
    return reinterpret_cast<int (*)()>(query)() == 1;
  void* const query = mpi.function("MPIX_GPU_query_support");
  int is_supported = 0;
  return query != nullptr && reinterpret_cast<int (*)(int, int*)>(query)(0, &is_supported) == 0 &&
         is_supported != 0;
}

// Negative where all are equal.
std::ptrdiff_t first_to_differ(const std::vector<std::int64_t>& values) {
  const auto other = std::ranges::find_if(values, [&](std::int64_t each) { return each != values.front(); });
  return other == values.end() ? -1 : other - values.begin();
}

}  // namespace

std::string_view name_of(HaloTransport transport) {
  return transport_names.at(static_cast<std::size_t>(transport));
}

HaloTransport transport_named(std::string_view name, std::string_view given_as) {
  const auto found = std::ranges::find(transport_names, name);
  if (found != transport_names.end()) return static_cast<HaloTransport>(found - transport_names.begin());
  throw ArgumentError(
      fmt::format(R"({} is "{}". Give "nccl", "cuda-aware-mpi", "staged" or "best".)", given_as, name));
}

std::vector<int> Proposal::neighbours() const {
  std::set<int> all;
  for (const HaloLists* lists : {&send, &receive}) {
    for (const auto& [peer, list] : *lists) {
      if (!list.empty()) all.insert(peer);
    }
  }
  return {all.begin(), all.end()};
}

Agreement::Agreement(Core& core, Communicator& mpi, int rank, int size, Await await)
    : core_(core), mpi_(mpi), rank_(rank), size_(size), await_(std::move(await)) {}

void Agreement::finish_requests(Seconds longer_by) {
  await_([&] { return mpi_.test(); }, timeout_ + longer_by);
}

std::vector<std::int64_t> Agreement::from_each(std::int64_t own, Seconds longer_by) {
  std::vector<std::int64_t> all(static_cast<std::size_t>(size_), own);
  mpi_.start_all_to_all(all);
  finish_requests(longer_by);
  return all;
}

// That of the first rank which has one.
std::string Agreement::first_problem(std::string own, Seconds longer_by) {
  constexpr int longest = 1024;
  const std::vector<std::int64_t> has_one = from_each(own.empty() ? 0 : 1, longer_by);
  const auto first = std::ranges::find(has_one, 1) - has_one.begin();
  if (first == size_) return "";
  if (first != rank_) own.clear();
  own.resize(longest);
  mpi_.start_sum(own.data(), longest, Scalar::uint8);
  finish_requests(longer_by);
  return own.substr(0, own.find('\0'));
}

std::string Agreement::problem_with_lists(const Proposal& proposal) {
  const auto count_for = [](const HaloLists& lists, int peer) {
    return lists.contains(peer) ? std::ssize(lists.at(peer)) : 0;
  };
  std::vector<std::int64_t> counts(static_cast<std::size_t>(size_));
  for (int peer = 0; std::int64_t& count : counts) count = count_for(proposal.send, peer++);
  mpi_.start_all_to_all(counts);
  finish_requests();
  for (int peer = 0; const std::int64_t count : counts) {
    if (count != count_for(proposal.receive, peer))
      return first_problem(fmt::format(
          "The lists disagree: rank {0}'s send[{1}] has {2} indices, but rank {1}'s receive[{0}] has {3}. "
          "Give both the same nodes, in the same order.",
          peer, rank_, count, count_for(proposal.receive, peer)));
    ++peer;
  }
  return first_problem("");
}

// NCCL's set-up blocks until other ranks come, and changes its thread's context. Where it cannot reach them,
// it may never return.
std::string Agreement::problem_in_the_background(std::function<void()> work) {
  constexpr Seconds before_warning{10};
  constexpr const char* advice =
      "Set NCCL_DEBUG=WARN to see why, NCCL_SOCKET_IFNAME to choose its network, or "
      "ABREAST_HALO_TRANSPORT=staged to do without it.";
  std::packaged_task<void()> task(std::move(work));
  std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  const auto start = Clock::now();
  const auto is_done = [&] { return done.wait_for(Seconds(0)) == std::future_status::ready; };
  const auto wait_until = [&](Seconds limit) {
    await_([&] { return is_done() || Clock::now() - start > limit; }, Seconds::max());
    return is_done();
  };
  if (patience_ > before_warning && !wait_until(before_warning) && rank_ == 0)
    fmt::print(stderr, "abreast: NCCL has been starting for {:g} s. {}\n", before_warning.count(), advice);
  std::string problem;
  try {
    if (!wait_until(patience_))
      throw DeviceError(fmt::format("NCCL did not start within {:g} s. {}", patience_.count(), advice));
    done.get();
  } catch (const DeviceError& error) {
    problem = fmt::format("On rank {}, {}", rank_, error.what());
  }
  // Other ranks may be waiting for NCCL still.
  return first_problem(problem, patience_);
}

std::string Agreement::problem_starting_nccl(const Nccl& library) {
  const auto id = std::make_shared<Nccl::Id>();
  std::string problem = problem_in_the_background([this, &library, id] {
    if (rank_ == 0) *id = NcclGroup::make_id(core_, library);
  });
  if (!problem.empty()) return problem;
  mpi_.start_sum(id->bytes.data(), static_cast<int>(id->bytes.size()), Scalar::uint8);
  finish_requests();
  const auto made = std::make_shared<NcclGroup*>();
  problem = problem_in_the_background(
      [this, &library, id, made] { *made = new NcclGroup(core_, library, *id, rank_, size_); });
  if (problem.empty()) nccl_ = *made;
  return problem;
}

std::string Agreement::problem_with_nccl(const Proposal& proposal) {
  const Nccl* library = nullptr;
  std::string problem;
  try {
    library = &open_nccl(core_.info().driver_version);
  } catch (const DeviceError& error) {
    problem = fmt::format("On rank {}, {}", rank_, error.what());
  }
  if (problem = first_problem(problem); !problem.empty() || library == nullptr) return problem;
  if (const auto other = first_to_differ(from_each(library->version)); other >= 0)
    return fmt::format("Ranks 0 and {} have different versions of NCCL. Install one everywhere.", other);
  const std::vector<int> neighbours = proposal.neighbours();
  if (size_ == 1 && neighbours.empty()) return "";  // nothing will be sent
  if (nccl_ == nullptr && why_nccl_did_not_start_.empty())
    why_nccl_did_not_start_ = problem_starting_nccl(*library);
  if (why_nccl_did_not_start_.empty())
    why_nccl_did_not_start_ = problem_in_the_background([this, neighbours] { nccl_->connect(neighbours); });
  return why_nccl_did_not_start_;
}

std::string Agreement::problem_with_cuda_aware_mpi() {
  bool is_aware = false;
  core_.device().call([&](Stream) { is_aware = says_it_is_cuda_aware(mpi_); }, nullptr);
  return first_problem(is_aware ? ""
                                : fmt::format("On rank {}, MPI does not say that it is CUDA-aware.", rank_));
}

Agreed Agreement::reach(const Proposal& proposal) {
  timeout_ = proposal.timeout;
  constexpr Seconds least_patience{10};
  constexpr Seconds before_doing_without{90};
  patience_ = std::max(least_patience, proposal.transport == HaloTransport::best
                                           ? std::min(timeout_, before_doing_without)
                                           : timeout_);
  Agreed agreed{
      first_problem(proposal.problem.empty() ? "" : fmt::format("On rank {}, {}", rank_, proposal.problem))};
  if (!agreed.problem.empty()) return agreed;
  if (const auto other = first_to_differ(from_each(proposal.grid)); other >= 0)
    return {
        fmt::format("Ranks 0 and {} describe different grids. Give every rank the whole grid's shape, and "
                    "the same options.",
                    other)};
  if (const auto other = first_to_differ(from_each(static_cast<std::int64_t>(proposal.transport)));
      other >= 0)
    return {fmt::format("Ranks 0 and {} ask for different transports. Give all the same one.", other)};
  if (agreed.problem = problem_with_lists(proposal); !agreed.problem.empty()) return agreed;
  if (proposal.transport == HaloTransport::staged) return agreed;

  const std::string lacks_a_gpu =
      first_problem(core_.info().is_gpu ? "" : fmt::format("Rank {} runs on the CPU device.", rank_));
  for (const HaloTransport each : {HaloTransport::nccl, HaloTransport::cuda_aware_mpi}) {
    if (proposal.transport != HaloTransport::best && proposal.transport != each) continue;
    const std::string problem = !lacks_a_gpu.empty()          ? lacks_a_gpu
                                : each == HaloTransport::nccl ? problem_with_nccl(proposal)
                                                              : problem_with_cuda_aware_mpi();
    if (problem.empty()) return agreed.transport = each, agreed;
    if (proposal.transport == each)
      return {fmt::format(R"(The transport "{}" cannot be used. {})", name_of(each), problem)};
    if (agreed.why_not_faster != problem)
      agreed.why_not_faster += (agreed.why_not_faster.empty() ? "" : " ") + problem;
  }
  return agreed;
}

}  // namespace abreast::detail::halo
