#pragma once

#include <fmt/core.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "explain/library.hpp"
#include "explain/replay.hpp"
#include "explain/words.hpp"

namespace abreast::detail::explain {

/// One place in the trace where a cause shows.
struct Instance {
  Us start = 0;
  Us duration = 0;
  Index op = none;
  Index call = none;
  /// What it is named after. The last is the CPU's work before the call.
  enum class Subject : std::uint8_t { op, call, gap } subject = Subject::op;
};

/// A cause's instances in a model's focus, with the sums that its summary needs.
struct Case {
  const Model& model;
  std::vector<Instance> instances;  // when they are told, the longest few come first
  Us covered = 0;

  Us total() const;
  Us span() const { return model.focus_span; }
  /// "8.35 ms of 8.47 ms".
  std::string part_of_span() const;
  std::string name_of(const Instance& instance) const;
  /// The name with the most time.
  std::string main_name() const;
  /// Of the instances' operations.
  std::size_t streams() const;
  /// They were all launched through abreast's runtime.
  bool are_tasks() const;
  const Library& library() const { return *model.library; }
};

/// The time in which at least one instance lasted.
Us time_covered_by(const Case& found);

struct Telling {
  std::string title;
  std::string summary;  // one sentence without its full stop, since the place may follow
  std::string fix;      // in the library's words
  std::string with_abreast;
  bool assumes_independence = false;
  std::string assumption{};
  bool cheapens_launches = false;  // which is all that the fix does
};

/// `sentence` with a library's words in place of its "{}". Nothing where the library has none.
std::string if_it_has(std::string_view words, fmt::format_string<std::string_view&> sentence);

/// The fix for launches that cost too much, and how abreast makes it.
std::string fewer_launches(const Library& library);
std::string cheaper_launches_with_abreast(const Case& found);

struct Cause {
  /// Findings come by gain, but for the last two of these. One is `after_other_gains` only in a trace that
  /// does not show what its operations share.
  enum class Rank : std::uint8_t { on_gpu, on_host, after_other_gains, gains_nothing };

  std::string_view name;
  Rank rank;
  std::vector<Instance> (*find)(const Model&);
  void (*remove)(const Model&, Scenario&);
  Telling (*tell)(const Case&);
};

// One file each, in causes/.
extern const Cause allocation, default_stream, event_wait, gpu_full, host_bound, host_sync, launch_blocking,
    launch_bound, lazy_load, page_migration, pageable_copy, queue_aliasing, same_stream, separate_contexts,
    starved;

inline constexpr std::array all_causes{&launch_bound,    &host_bound,        &gpu_full,      &same_stream,
                                       &default_stream,  &host_sync,         &pageable_copy, &allocation,
                                       &event_wait,      &queue_aliasing,    &starved,       &lazy_load,
                                       &launch_blocking, &separate_contexts, &page_migration};

/// The trace's own rate for large pinned copies, or 0.
double measured_bytes_a_us(const Model& model);
/// The same, or else that of the PCIe which this GPU's generation came with.
double pinned_bytes_a_us(const Model& model);

/// An empty list that will not have to grow.
std::vector<Instance> room_for_instances(const Model& model);

/// The calls in the focus with this activity.
std::vector<Instance> calls_that_are(const Model& model, Activity activity);

/// The times that the GPU stood empty for a launch which this activity had made late. None if they are under
/// 2% of the span.
std::vector<Instance> idle_times_from(const Model& model, Activity activity);

/// The times that operations were otherwise ready, and waited for this.
std::vector<Instance> delays_from(const Model& model, Tie tie);

}  // namespace abreast::detail::explain
