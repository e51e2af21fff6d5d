#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "front/part_check.hpp"
#include "front/wording.hpp"

namespace abreast::detail {
namespace {

std::size_t checksum(Device& device, Range range) {
  constexpr std::size_t chunk_bytes = std::size_t{16} << 20;
  std::size_t sum = 0;
  std::string chunk;
  for (std::uintptr_t next = range.begin; next < range.end; next += chunk.size()) {
    chunk.resize(std::min(chunk_bytes, range.end - next));
    device.download(chunk.data(), reinterpret_cast<const void*>(next), chunk.size());
    sum = 31 * sum + std::hash<std::string>{}(chunk);
  }
  return sum;
}

struct Promise {
  Access access;
  std::size_t checksum = 0;
};

// Other libraries may be writing their own memory meanwhile, so tasks that use any are not checked.
std::vector<Promise> promises_of(const Request& request, Device& device) {
  std::vector<Promise> promises;
  const auto* host = std::get_if<HostTask>(&request.operation);
  if (request.barrier || !request.streams.empty() || (host != nullptr && host->on_caller)) return promises;
  for (const Access& access : request.accesses) {
    const auto writes_it = [&](const Access& other) {
      return other.writes && other.range.overlaps(access.range);
    };
    if (access.operand >= 0 && std::ranges::none_of(request.accesses, writes_it)) {
      promises.push_back({access, checksum(device, access.range)});
    }
  }
  return promises;
}

TaskId run_alone(Core& core, Request& request) {
  core.engine().waits.drain();
  const std::vector<Promise> promises = promises_of(request, core.device());
  const auto run = [&](Request& each) {
    each.at_once = true;
    const TaskId id = core.engine().submissions.submit(this_thread_scope(), each);
    core.engine().waits.drain();
    return id;
  };
  const TaskId id = request.wholes.empty() ? run(request) : run_checking_parts(core, request, run);
  for (const Promise& promise : promises) {
    if (checksum(core.device(), promise.access.range) == promise.checksum) continue;
    throw ArgumentError(
        fmt::format("{} is declared as only read, but the task changed it. Declare it as written.",
                    operand_name(request.shown_name(), promise.access.via)));
  }
  return id;
}

}  // namespace

TaskId run_each_alone(Core& core, std::span<Request> requests) {
  const Scope& scope = this_thread_scope();
  // Inside a task the turn is already taken, and that task's own submitter waits for these.
  if (scope.running != nullptr) return core.engine().submissions.submit_together(scope, requests, false);

  core.check_alive();
  scope.will_block();
  const std::lock_guard turn(core.serial_turn);
  Request end{.name = "the end of a plan"};
  for (Request& request : requests) end.after.push_back({run_alone(core, request)});
  return requests.size() == 1 ? end.after.front().task : run_alone(core, end);
}

}  // namespace abreast::detail
