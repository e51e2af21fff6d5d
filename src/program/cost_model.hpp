#pragma once

// Every threshold of the runtime, with its reason. The figures are from an H100.

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "program/mark.hpp"

namespace abreast::detail {

namespace costs {

using namespace std::chrono_literals;
inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

// Ordering, batching and placing.

/// More dependencies than this through one range are joined, which keeps all-to-all patterns linear.
inline constexpr std::size_t join_above = 32;
/// Kernels this short cost more to launch than to run, and their timings are mostly overhead.
inline constexpr float short_us = 20;
/// The host's time for one launch on a lane, and what one more node adds to a graph's replay.
inline constexpr float lane_launch_us = 4;
inline constexpr float graph_launch_us = 0.2F;
/// A GPU has at most 32 hardware queues for its streams, and runs at most 128 kernels at once.
inline constexpr std::uint32_t stream_lanes = 32;
inline constexpr std::uint32_t graph_lanes = 128;
/// Launches share a batch only if their starts are within a factor of two, or all under this.
inline constexpr float start_resolution_us = 100;
/// What a short or unmeasured step adds to its lane's load.
inline constexpr float least_step_us = 5;
/// A pinned copy over PCIe 5. Memory on the device itself is about fifty times as fast.
inline constexpr float copied_bytes_per_us = 45'000;
/// A timed step stalls its hardware queue, so after a kernel's first steps few are.
inline constexpr std::int32_t launches_between_samples = 2048;
/// A sample this many times the estimate, or less by as much, has the kernel timed again soon.
inline constexpr float surprising_factor = 8;

/// An event costs a tenth of a launch. After this many brief steps in a row on a lane, that many share one,
/// so a wait for one of them may last until the others have ended.
inline constexpr std::uint32_t brief_steps_with_own_events = 8;
inline constexpr std::uint32_t steps_sharing_an_event = 16;

// Graphs.

/// For one runtime's windows, and for each plan.
inline constexpr std::size_t cached_graphs = 8;
/// Fewer steps are launched as cheaply as a graph is.
inline constexpr std::size_t least_graph_steps = 8;
/// Building takes three launches' time for each step, so a window must have come back twice.
inline constexpr std::uint64_t sightings_to_build = 3;
/// No chain in a window's graph may end this many times sooner than the longest, or its waiter would suffer.
inline constexpr float most_unevenness = 4;
/// A graph of short batches whose steps average more than this has its kernels timed again.
inline constexpr float slowed_step_us = 2 * short_us;
/// A replayed function gets a graph of its own for arrays that it met within this many other sets of them.
inline constexpr std::size_t remembered_addresses = 4;
/// A library's first calls load kernels and try algorithms, so a function is watched until this many have
/// failed.
inline constexpr int most_setbacks = 3;
/// It then runs for this many calls, and is tried again, since a warm-up may have ended. Later pauses grow.
inline constexpr std::size_t first_pause_calls = 256;
inline constexpr std::size_t growth_of_a_pause = 4;
inline constexpr std::size_t most_new_arguments_in_a_row = 64;
/// A function with more work than this is not replayed: the driver keeps 8 KB for each node of a graph.
inline constexpr std::size_t most_watched_operations = 20'000;
/// A replayed function keeps what it uploads, on the host twice and on the device.
inline constexpr std::size_t most_replayed_upload = 16 * mib;
/// A loop on the device comes back to the host about this often, so that other work and Ctrl-C get a turn.
inline constexpr auto loop_away_from_host = 50ms;
inline constexpr std::size_t first_turns_of_a_loop = 4;
inline constexpr double most_growth_of_a_loop = 16;

// Fusing.

/// Each stage adds a test to every step, and may add registers and shared memory.
inline constexpr std::size_t most_fused_stages = 16;
/// For one graph. Each takes a tenth of a second or more to compile.
inline constexpr std::size_t most_fusions = 8;
/// Chains share a table only as far as each can have this many launches in it.
inline constexpr std::uint32_t least_fused_launches = 16;
/// The search for threads that skip a barrier is quadratic, and a longer kernel is seldom short.
inline constexpr std::size_t most_fused_statements = 10'000;
/// Fusing is tried only where it leaves no more than this part of a graph's steps.
inline constexpr float most_steps_left = 0.75F;
/// Of a graph and of its fused rival. The median counts, since a first replay is slow.
inline constexpr std::uint32_t timed_replays = 3;

// Splitting the SMs.

/// A shorter kernel is not worth a split: the last wave on each side would undo the gain.
inline constexpr float heavy_us = 100;
/// Later heavy kernels get no side, since pairs of them are compared.
inline constexpr std::size_t most_heavy_kernels = 256;
/// Splits come in multiples of this, and that many runs can search 33 of them.
inline constexpr std::uint32_t split_step_sms = 4;
inline constexpr std::size_t split_trials = 7;
/// A schedule must beat the usual one by more than a run's noise.
inline constexpr float least_gain = 1.03F;

// Watching a scope for other libraries' work.

/// Watching slows every call to the driver. A loop's first turn often takes a branch of its own.
inline constexpr std::uint64_t watched_runs_of_a_scope = 2;
/// Enough to reach the user's own code from inside a library's.
inline constexpr std::size_t frames_of_a_site = 16;
/// Past this many, all are forgotten, and so watched again.
inline constexpr std::size_t most_sites = 4096;
/// A larger argument tends to be a table that is only partly filled in, as torch.cat's is.
inline constexpr std::uint32_t most_bytes_of_a_filled_struct = 256;

// The gate.

/// A program that is this far ahead of the driver gains no more from being held.
inline constexpr std::size_t most_held_calls = 1024;
/// The second thread is woken by this many calls in that time. Fewer would spare the program under 3%.
inline constexpr std::uint32_t calls_that_wake = 16;
inline constexpr auto time_that_wakes = 2ms;
/// It spins for this long after its last call, since waking it takes as long as ten launches.
inline constexpr auto gate_stays_awake = 2ms;
/// Holding is judged after this many calls. It goes on unless the program waited for over that part of the
/// driver's time for them.
inline constexpr std::uint64_t calls_in_a_trial = 2048;
inline constexpr double most_time_waited = 0.7;
/// Then this many calls pass before the next trial. Later pauses grow, up to a limit.
inline constexpr std::uint64_t first_calls_aside = 8 * calls_in_a_trial;
inline constexpr std::uint64_t most_calls_aside = 128 * calls_in_a_trial;
/// Past this many, what is known of kernels and their shapes is forgotten.
inline constexpr std::size_t most_known_launches = 65536;

// How far the host may run ahead, in tasks.

/// A full window starts, so that the GPU has work during a long scope.
inline constexpr std::size_t window_size = 8192;
/// A thread with this many unfinished tasks waits for the oldest quarter of them.
inline constexpr std::size_t most_unfinished = 65536;
/// A thread's finished tasks are forgotten no more often than this, since that takes a poll of every lane.
inline constexpr std::size_t tasks_between_polls = 1024;
/// The driver blocks a launch when a hardware queue holds 700 to 1,000, and would do so under our lock.
inline constexpr std::uint64_t most_backlog = 128;
/// Without a limit, a chain behind many failures would cost their product.
inline constexpr std::size_t most_failures_of_a_task = 8;

// Memory.

/// Libraries' pools round sizes up to this, and none asks more of an allocation's start.
inline constexpr std::size_t allocation_alignment = 512;
/// Smaller arrays of other libraries are not counted: the limit on tasks bounds them.
inline constexpr std::size_t least_counted_bytes = 64 * kib;
/// Their total is checked each time that it has grown by this much, or by a quarter.
inline constexpr std::size_t borrowed_bytes_between_checks = 16 * mib;
/// Dropped arrays wait for the next call to be freed, until they come to this much.
inline constexpr std::size_t most_unwatched_bytes = 64 * mib;
/// A copy of host data up to this size passes through one pinned block, and is a task like any other. Above
/// it, or with that much staged already, the calling thread copies it in its turn, in bounded memory.
inline constexpr std::size_t most_staged_copy = 4 * mib;
inline constexpr std::size_t most_staged_bytes = 256 * mib;

// Threads. Waking one takes 15 to 50 µs, which is as long as a small halo exchange.

/// Host tasks may wait for each other or for I/O, so even a small machine gets several workers.
inline constexpr unsigned least_workers = 8;
inline constexpr std::size_t extra_workers_for_urgent_tasks = 2;
/// The lock is held for a few driver calls at most, so it is tried for this long before it is slept on.
inline constexpr auto lock_spin = 30us;
/// After any news, waits and the watcher spin for this long.
inline constexpr auto eager_spin = 1ms;
/// Then the watcher naps, for a two-hundredth of the wait so far, within these bounds.
inline constexpr auto shortest_nap = 50us;
inline constexpr auto longest_nap = 1ms;
inline constexpr int naps_in_a_wait = 200;
/// A poll would hold up a step's last launch, so it waits for a pause in users' calls, for `lock_spin`.
inline constexpr auto pause_in_calls = 3us;
/// A queue's thread stays awake this long after an urgent task, for a loop's next step.
inline constexpr auto stand_by = 20ms;
/// Where another library's streams are idle, a large array that was exported to it is freed within this.
inline constexpr auto freeing_spin = 200us;
/// Lanes are kept fewer than the hardware queues for this long after an urgent task.
inline constexpr auto urgency_lasts = 10s;

}  // namespace costs

enum class Batching : std::uint8_t { automatic, always, never };
enum class Fusing : std::uint8_t { automatic, always, never };

/// What a pass knows beside its program: the device, and how the program is to run there.
struct CostModel {
  std::uint32_t sms = 1;
  Batching batching = Batching::automatic;
  Split reserved{};
  Split split{};  // between heavy kernels
  float launch_us = costs::graph_launch_us;
  std::uint32_t lanes = costs::graph_lanes;
  Fusing fusing = Fusing::never;
};

}  // namespace abreast::detail
