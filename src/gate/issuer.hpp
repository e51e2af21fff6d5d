#pragma once

#include <map>

#include "gate/chains.hpp"
#include "gate/downloads.hpp"
#include "gate/rearrangements.hpp"

namespace abreast::detail::gate {

/// Who wants held calls issued.
enum class Asker : std::uint8_t {
  second_thread,   // as calls keep coming. Some may be left, to share a window with later ones
  silence,         // the second thread, after they have stopped
  program,         // before another call
  waiting_program  // before a call that waits for the GPU
};

/// Gives held calls to the driver: as graphs where it can, and else one by one. Each stream's calls keep
/// their order, except where their effects show that this cannot matter. Thread-safe.
class Issuer {
 public:
  Issuer(const Driver& driver, HeldCalls& held, PatientAssembler& assembler, Tally& tally, Credit credit)
      : driver_(driver), held_(held), tally_(tally), credit_(credit), studies_(assembler) {}
  ~Issuer() { forget(calls::Changes::everything, nullptr); }
  Issuer(const Issuer&) = delete;
  Issuer& operator=(const Issuer&) = delete;

  /// Does nothing where another thread is at it.
  void issue_some(Asker asker);
  /// Returns when all calls that were added before have been issued.
  void issue_all(Asker asker);

  /// For a small download that waits, where work has just been issued on its stream. Nothing where the driver
  /// is to make it.
  std::optional<CUresult> download(const Copy& copy, CUstream stream, CUcontext context);

  /// How many calls must be waiting before `Asker::second_thread` would issue any.
  std::size_t calls_to_gather() const { return calls_to_gather_.load(std::memory_order_relaxed); }

  /// The program is about to queue work itself.
  void note_passed_work() {
    if (!has_passed_work_.load(std::memory_order_relaxed)) has_passed_work_ = true;
  }

  /// No call may be held.
  void forget(calls::Changes changes, void* object);
  void stop_studies();

  /// The first failure of a held call since this was last asked.
  CUresult take_failure() {
    return failure_ != CUDA_SUCCESS ? failure_.exchange(CUDA_SUCCESS) : CUDA_SUCCESS;
  }

 private:
  struct Graphs {
    Graphs(const Driver& driver, Studies& studies, Credit& credit, Tally& tally)
        : site(driver),
          chains(site, credit, tally),
          rearrangements(site, studies, credit, tally),
          downloads(site, studies) {}

    Site site;
    Chains chains;
    Rearrangements rearrangements;
    Downloads downloads;
  };

  void issue(bool leaves_none);
  std::size_t issue_from(std::size_t first, bool leaves_none);
  Graphs* graphs_in(CUcontext context);
  void take();
  bool wants_timing(const Held& call, CUstream stream_before) const;
  bool follows_a_long_kernel(const Held& call) const;
  void gather_behind(std::size_t first, Graphs& graphs);
  Calls run_from(std::size_t first, std::size_t most) const;
  void issue_window(Calls window, Graphs& graphs);
  std::size_t issue_by_streams(Calls run, bool leaves_none, Graphs& graphs);
  void note_issued(Calls calls, Graphs& graphs);
  void issue_timed(Held& call, Graphs& graphs);
  void issue_alone(Held& call);
  CUresult launch(Held& call);
  Patience patience(Clock::duration longest) const;

  const Driver& driver_;
  HeldCalls& held_;
  Tally& tally_;
  alignas(64) std::atomic<CUresult> failure_ = CUDA_SUCCESS;
  std::atomic<bool> has_passed_work_ = false;
  std::atomic<std::size_t> calls_to_gather_ = costs::longest_chain;
  alignas(64) std::atomic<int> in_a_hurry_ = 0;

  alignas(64) SpinLock lock_;  // for the rest
  Asker asker_ = Asker::program;
  std::vector<Held*> pending_;
  HeldCalls::Place taken_ = 0;
  bool has_texture_references_ = false;  // which CUDA leaves undefined in a graph
  CUstream last_stream_ = nullptr;
  Credit credit_;
  Studies studies_;
  std::map<CUcontext, std::shared_ptr<Graphs>> graphs_;
  std::unordered_map<CUstream, std::vector<Held*>> by_stream_;
  std::vector<void*> parameters_;
};

}  // namespace abreast::detail::gate
