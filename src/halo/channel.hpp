#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <set>

#include "abreast/detail/exchange.hpp"

namespace abreast::detail::halo {

using Seconds = std::chrono::duration<double>;

/// What every rank must agree on about one exchange.
struct Call {
  enum class Kind : std::uint32_t { make, update, accumulate, sum, end };
  Kind kind = Kind::make;
  std::uint32_t halo = 0;
  Element element{};
  std::uint64_t values = 0;  // for each node, or in a sum

  friend bool operator==(const Call&, const Call&) = default;
};

/// Runs the exchanges of one group of ranks in one order, and finds out when a rank has left that order.
///
/// A message's tag is a digest of all calls so far, so ranks that differ never take each other's data. One
/// that has waited a second tells its contacts which call it is in, and they compare that with their own.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  Channel(std::unique_ptr<Transport> transport, const Runtime& runtime);

  const Runtime& runtime() const { return runtime_; }
  int size() const { return size_; }

  /// Compares every rank's lists. Gives the new halo's number, or throws ArgumentError on every rank.
  std::uint32_t agree(const HaloLists& send, const HaloLists& receive, const std::string& problem,
                      Seconds timeout);

  /// Starts requests, and calls `await` to have them finish.
  using Talk = std::function<void(Transport&, int tag, const std::function<void()>& await)>;
  /// A host task on the queue. If it fails or is skipped, the job ends.
  Task submit(const Call& call, Seconds timeout, Talk talk, HostTaskOptions options);

  void close();
  void end_job(const std::string& cause);

 private:
  struct Notice {
    std::uint64_t number = 0;
    std::uint64_t digest = 0;
    Call call;
  };

  Task queue_up(std::function<void()> body, HostTaskOptions options);
  int begin(const Call& call);
  void await(const std::function<bool()>& is_done, Seconds timeout);
  void await_requests(Seconds timeout);
  void tell_contacts();
  void read_notices();
  std::string problem_anywhere(const HaloLists& send, const HaloLists& receive, std::string problem,
                               Seconds timeout);

  std::unique_ptr<Transport> transport_;
  int rank_;
  int size_;
  Runtime runtime_;
  Queue queue_;
  std::atomic<bool> is_closed_ = false;

  // The rest is used only on the queue.
  bool is_open_ = false;
  std::uint32_t halos_ = 0;
  std::set<int> contacts_;  // every halo's neighbours, and the ranks on either side
  std::set<int> ended_;
  std::deque<Notice> history_;  // the latest calls, up to the present one
  std::deque<Notice> sent_;
};

}  // namespace abreast::detail::halo
