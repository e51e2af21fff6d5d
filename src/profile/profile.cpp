#include "abreast/profile.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <ostream>

#include "engine/engine.hpp"
#include "explain/analysis.hpp"
#include "front/handles.hpp"
#include "loader/driver.hpp"
#include "profile/attribution.hpp"
#include "profile/cpu_spool.hpp"
#include "profile/program_files.hpp"
#include "recorder/session.hpp"
#include "system/ranks.hpp"
#include "system/temporary_folder.hpp"
#include "trace/writer.hpp"

namespace abreast {
namespace detail::profile {

// A profile until it stops.
class Recorder {
 public:
  explicit Recorder(Core& core) : core_(core) {
    {
      const Lock lock = core.engine().enter();
      if (core.engine().observer != nullptr)
        throw StateError(core.info().id + " is being profiled already. End that profile first.");
      core.engine().observer = &log_;
    }
    attached_.reset(&core);
    if (core.info().is_gpu) {
      session_.emplace(open_cupti(find_cupti(core.info().driver_version)), spool_, sites_,
                       recorder::Session::Starts::later);
    } else {
      core.device().keep_times(true);
    }
  }

  ~Recorder() {
    if (attached_) core_.device().keep_times(false);
  }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  // Other threads' host tasks might be waiting for this thread, so only their work on the device is waited
  // for.
  void wait() {
    core_.engine().waits.wait_for_thread(Errors::left);
    core_.engine().waits.wait_on_device();
    this_thread_scope().will_block();
    if (!session_) return;
    try {
      core_.device().call([](Stream) { load_driver().cuCtxSynchronize(); }, nullptr);
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
                                    // What ran before a fault is still wanted.
    }
  }

  std::pair<trace::Trace, std::vector<TaskTimes>> end() {
    const std::vector<StepTime> times = core_.device().keep_times(false);
    attached_.reset();
    session_ ? session_.reset() : spool_cpu_work(core_.info(), log_, times, spool_);
    LocalFiles program;
    trace::Spooled spooled = trace::read_spools({&file_, 1}, [](double) {}, &program);
    std::vector<TaskTimes> tasks = attribute(log_, spooled);
    return {std::move(spooled.trace), std::move(tasks)};
  }

 private:
  struct Detach {
    void operator()(Core* core) const noexcept {
      const Lock lock(core->engine().mutex);
      core->engine().observer = nullptr;
    }
  };

  Core& core_;
  TemporaryFolder folder_;
  std::filesystem::path file_ = folder_.write("spool", "");
  recorder::SpoolWriter spool_{file_, {getpid(), 0, launched_rank().value_or(-1)}};
  recorder::CallSites sites_{spool_};
  TaskLog log_{spool_, sites_};
  std::optional<recorder::Session> session_;
  std::unique_ptr<Core, Detach> attached_;
};

class Profiler {
 public:
  explicit Profiler(Core& core) : core_(core), recorder_(std::make_unique<Recorder>(core)) {}

  // In a forked child the recorder's thread is gone, and its files are the parent's.
  ~Profiler() {
    if (core_.forked()) [[maybe_unused]]
      const Recorder* const left = recorder_.release();
  }
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  void stop() {
    if (recorder_) {
      recorder_->wait();
      auto [trace, times] = std::exchange(recorder_, nullptr)->end();
      tasks = std::move(times);
      analysis = explain::analyse_recording(std::move(trace), "A profile on " + core_.info().id);
      report = Report(analysis);
    }
    if (!analysis) throw StateError("This profile was lost in an earlier error. Record another.");
  }

  std::vector<TaskTimes> tasks;
  std::shared_ptr<const explain::Analysis> analysis;
  Report report{nullptr};

 private:
  Core& core_;
  std::unique_ptr<Recorder> recorder_;
};

}  // namespace detail::profile

Profile::Profile(const Runtime& runtime)
    : profiler_(std::make_unique<detail::profile::Profiler>(detail::Handles::core(runtime))) {}
Profile::~Profile() = default;
Profile::Profile(Profile&&) noexcept = default;
Profile& Profile::operator=(Profile&&) noexcept = default;

detail::profile::Profiler& Profile::stopped() {
  if (!profiler_) throw StateError("This Profile has been moved from. Use the one that it was moved to.");
  profiler_->stop();
  return *profiler_;
}

void Profile::stop() { stopped(); }
const std::vector<TaskTimes>& Profile::tasks() { return stopped().tasks; }
const Report& Profile::report() { return stopped().report; }
void Profile::save(const std::filesystem::path& path) {
  detail::trace::write_trace(stopped().analysis->traces.front(), path);
}

std::ostream& operator<<(std::ostream& out, const TaskTimes& task) {
  return out << fmt::format("{}: {:.1f} to {:.1f} µs, on {}{}", task.name, task.start_us, task.end_us,
                            task.stream ? fmt::format("stream {}", *task.stream) : "the host",
                            task.batch ? fmt::format(", in batch {}", *task.batch) : "");
}

}  // namespace abreast
