#include "profile/cpu_spool.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace abreast::detail::profile {

void spool_cpu_work(const DeviceInfo& device, const TaskLog& log, std::span<const StepTime> times,
                    recorder::SpoolWriter& spool) {
  constexpr std::uint32_t past_any_lane = 1000;
  spool.add(spool::Gpu{.name = spool.text(device.name),
                       .sms = device.sms,
                       .threads_per_sm = device.max_threads_per_sm,
                       .blocks_per_sm = 1});

  std::map<std::pair<Lane, std::uint64_t>, std::uint32_t> correlations;
  for (std::uint32_t correlation = 1; const TaskLog::Issue& issue : log.issues) {
    spool.add(spool::Call{.start = issue.call.start,
                          .end = issue.call.end,
                          .name = spool.text(issue.is_graph ? "ab.replay" : "ab.launch"),
                          .thread = issue.call.thread,
                          .correlation = correlation});
    correlations[{issue.at.lane, issue.at.count}] = correlation++;
  }

  std::set<std::uint32_t> streams;
  for (const StepTime& time : times) {
    const auto found = correlations.find({time.at.lane, time.at.count});
    if (found == correlations.end()) continue;
    const TaskLog::Issue& issue = log.issues[found->second - 1];
    const TaskLog::Piece& piece =
        *std::ranges::lower_bound(issue.pieces.of(log.pieces), time.graph_step, {},
                                  [](const TaskLog::Piece& each) { return each.shape.node; });
    spool::Work work = piece.shape;
    work.start = recorder::time_of(time.start);
    work.end = recorder::time_of(time.end);
    work.name = piece.kernel != nullptr
                    ? spool.text(piece.kernel->description.symbol, spool::Text::Form::symbol)
                    : spool.text("earlier work");
    work.correlation = found->second;
    // A graph's first lane is shown as the one that it was replayed on.
    if (issue.is_graph) work.stream = past_any_lane * work.stream + issue.at.lane;
    if (streams.insert(work.stream).second)
      spool.add(spool::Stream{.id = work.stream, .flag = spool::Stream::Flag::non_blocking});
    spool.add(work);
  }
  spool.add(spool::End{});
  spool.flush();
}

}  // namespace abreast::detail::profile
