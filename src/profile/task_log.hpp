#pragma once

#include <unordered_map>
#include <vector>

#include "engine/observer.hpp"
#include "passes/hazards.hpp"
#include "recorder/call_sites.hpp"
#include "replay/stored_graph.hpp"
#include "trace/trace.hpp"

namespace abreast::detail::profile {

using trace::Index;
using trace::none;

/// A time that one thread spent on something.
struct Spell {
  std::uint32_t thread = 0;
  spool::Time start = 0;
  spool::Time end = 0;
};

/// What a runtime did while it was profiled. Its waits and functions go into the spool too.
class TaskLog final : public Observer, Hazards::Book {
 public:
  /// These take about 1 GB. Later ones are left out.
  static constexpr std::size_t max_tasks = 4'000'000;

  /// Also one that only orders others.
  struct Task {
    spool::TextId name = 0;
    spool::TextId site = 0;
    Slice needs{};  // of `numbers`: earlier tasks
    Spell body{};
    bool is_callback = false;
  };
  /// A launch, a batch, a copy, a fill or a captured graph.
  struct Piece {
    Slice members{};  // of `numbers`
    spool::Work shape{};
    const DeviceKernel* kernel = nullptr;  // unless it is a batch
    bool is_capture = false;
  };
  /// One step on a lane. A graph has many pieces.
  struct Issue {
    Spell call;
    Mark at;
    Slice pieces;
    bool is_graph = false;
  };

  TaskLog(recorder::SpoolWriter& spool, recorder::CallSites& sites) : spool_(spool), sites_(sites) {}

  void submitted(const TaskRecord& task, const Request& request) noexcept override;
  void issued(Moment began, const Step& step, Members members, const Program* graph) noexcept override;
  void ran(Moment began, const TaskRecord& task) noexcept override;
  void waited(Moment began, bool timed_out) noexcept override;
  void freed(Range range) noexcept override { hazards_.forget(range); }

  bool is_full() const { return tasks.size() >= max_tasks; }

  std::vector<Task> tasks;
  std::vector<Piece> pieces;
  std::vector<Issue> issues;
  std::vector<Index> numbers;

 private:
  // The runtime forgets a finished task, but what follows it still depends on it. So the log has its own
  // Hazards.
  bool forgotten(TaskId /*task*/) const override { return false; }
  TaskId join(std::span<const TaskId> earlier) override;

  Slice keep(std::span<const Index> some);
  Index add(Task task, std::span<const Index> needs);
  Index add_planned(const Program& planned, spool::TextId site, std::span<const Index> needs);
  Index number_of(TaskId id) const;
  void add_piece(const Step& step, std::span<const Index> members, std::uint32_t node);

  recorder::SpoolWriter& spool_;
  recorder::CallSites& sites_;
  Hazards hazards_{*this};
  std::vector<Index> by_hazard_id_{none};
  std::unordered_map<TaskId, Index> by_id_;
};

}  // namespace abreast::detail::profile
