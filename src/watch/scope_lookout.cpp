// Inside a concurrent scope, other libraries' streams do not follow its tasks yet.

#include <fmt/core.h>

#include <atomic>
#include <boost/container_hash/hash.hpp>
#include <unordered_map>

#include "recorder/python_frames.hpp"
#include "system/gate_interface.hpp"
#include "watch/lookout.hpp"

namespace abreast::detail::watch {
namespace {

// A scope's place in the program.
struct Site {
  std::atomic<std::uint64_t> runs = 0;
  std::atomic<bool> needs_watching = false;
};

// The scope may be opened by a decorator or a helper, so its place is that of the calls that led here.
std::shared_ptr<Site> this_site() {
  std::size_t key = 0;
  auto frame = recorder::PythonFrame::innermost();
  for (std::size_t depth = 0; frame && depth < costs::frames_of_a_site; ++depth, frame = frame->caller())
    boost::hash_combine(key, frame->place());

  static std::mutex& mutex = *new std::mutex;
  static auto& sites = *new std::unordered_map<std::size_t, std::shared_ptr<Site>>;
  const std::lock_guard lock(mutex);
  if (sites.size() >= costs::most_sites) sites.clear();
  std::shared_ptr<Site>& site = sites[key];
  if (!site) site = std::make_shared<Site>();
  return site;
}

class ScopeLookout final : public Lookout {
 public:
  ScopeLookout(const OpenScope& block, Core& core, RunInsideLibrary run, std::shared_ptr<Site> site)
      : block_(block), core_(core), run_(run), site_(std::move(site)) {}

  using Lookout::begin;
  using Lookout::begin_behind_the_gate;

 private:
  bool cares(const Scope& scope) const override { return scope.running == running_; }

  void see(const Seen& seen) override {
    if (const auto task = put_ahead(seen.stream, seen.accesses); task && !task->empty() && seen.is_sure) {
      note(
          fmt::format("another library uses memory that the task \"{}\" uses too, inside a concurrent scope. "
                      "It was made to wait "
                      "for the task, and abreast must now watch this scope, which is slower. Move that line "
                      "out of the scope, "
                      "or into ab.task.",
                      *task));
    }
    if (!seen.is_launch) return;
    // The kernel may write what a task only reads. Most only read it too, so that is no reason to warn.
    std::vector<Access> writes = seen.accesses;
    for (Access& access : writes) access.writes = true;
    put_ahead(seen.stream, writes);
  }

  // The call may reach any array, as through a table of pointers.
  void see_any_call(std::optional<Stream> stream) override {
    run_([&] { block_.put_all_ahead(stream); });
  }

  std::optional<std::string> put_ahead(Stream stream, std::span<const Access> accesses) {
    std::optional<std::string> task;
    run_([&] { task = block_.put_ahead_of(core_, stream, accesses); });
    if (task) site_->needs_watching = true;
    return task;
  }

  const OpenScope& block_;
  Core& core_;
  RunInsideLibrary run_;
  std::shared_ptr<Site> site_;
  const RunningTask* running_ = this_thread_scope().running;
};

}  // namespace

std::shared_ptr<Lookout> Lookout::over_scope(const OpenScope& block, Core& core, RunInsideLibrary run) {
  if (!core.info().is_gpu) return nullptr;
  if (find_gate() != nullptr) {
    auto lookout = std::make_shared<ScopeLookout>(block, core, run, nullptr);
    return lookout->begin_behind_the_gate() ? lookout : nullptr;
  }
  std::shared_ptr<Site> site = this_site();
  if (++site->runs > costs::watched_runs_of_a_scope && !site->needs_watching) return nullptr;
  auto lookout = std::make_shared<ScopeLookout>(block, core, run, std::move(site));
  return lookout->begin() ? lookout : nullptr;
}

}  // namespace abreast::detail::watch
