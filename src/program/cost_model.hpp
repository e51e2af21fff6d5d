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
/// A thread that runs a queue's tasks, and waits for the device, looks this often for new ones.
inline constexpr auto between_looks_at_a_queue = 100ms;
/// Runs of a plan with collective work go into one graph, up to this many at a time and this many tasks.
inline constexpr std::size_t most_unrolled_runs = 16;
inline constexpr std::size_t most_unrolled_tasks = 256;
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

/// Room for held calls and their arguments. A program that is further ahead of the driver gains no more.
inline constexpr std::size_t held_bytes = 2 * mib;
/// The second thread is woken by this many calls in that time. Fewer would spare the program under 3%.
inline constexpr std::uint32_t calls_that_wake = 16;
inline constexpr auto time_that_wakes = 2ms;
/// It spins for this long after its last call, since waking it takes as long as ten launches.
inline constexpr auto gate_stays_awake = 2ms;
/// It looks no more often than this, since each look takes a cache line from the program.
inline constexpr auto time_between_looks = 500ns;
/// Calls gather while they come faster than the driver would take them, and until a silence of that length.
inline constexpr auto drivers_pace = 3us;
inline constexpr auto longest_silence = 50us;
/// A graph of 48 launches runs as fast as a longer one. Its end is chosen among as many again.
inline constexpr std::size_t longest_chain = 96;
/// Independent work is gathered further, for wider batches. That is still under a millisecond of launching.
inline constexpr std::size_t widest_window = 2048;
/// A program that launches on 64 streams has two graphs for each.
inline constexpr std::size_t cached_chains = 256;
inline constexpr std::size_t cached_rearrangements = 48;
inline constexpr std::size_t most_sighted_windows = 4096;
/// A kernel's PTX is read after this many launches. More PTX than that could hold up the program's exit.
inline constexpr std::uint64_t launches_to_study = 256;
inline constexpr std::size_t most_studied_bytes = 4 * mib;
/// Downloads that follow a graph at once are made by a kernel after this many, up to the size where that
/// pays.
inline constexpr std::uint64_t downloads_to_make_a_kernel = 32;
inline constexpr std::size_t most_downloaded_by_a_kernel = 4 * kib;
/// Of launches that get no graph, this many are made before the rest is looked at again. That is 1 ms.
inline constexpr std::size_t launches_between_tries = 320;
/// Waiting for more of a kernel's launches, or for a wide window, is given up after this many tries in vain.
inline constexpr int most_fruitless_windows = 8;
/// Building graphs may take only the time that graphs have saved, and this part of the driver's other time.
inline constexpr float first_credit_us = 2000;
inline constexpr float most_credit_us = 50'000;
inline constexpr float credit_from_launching = 0.02F;
/// What a launch costs the driver, adds to a graph's build, and adds to a chain's time on the GPU.
inline constexpr float driver_launch_us = 3;
inline constexpr float node_build_us = 6;
inline constexpr float chained_launch_us = 1.1F;
/// A timed launch seems longer than its kernel by this much.
inline constexpr float timing_overhead_us = 4;
/// After thousands of launches in graphs, a lone one was timed up to this much longer.
inline constexpr float coldest_launch_us = 30;
/// How long the second thread waits for the GPU to catch up before a build, and how long the program does.
inline constexpr auto patience_to_build = 2ms;
inline constexpr auto patience_in_a_hurry = 30us;
inline constexpr std::uint32_t most_builds_put_off = 4096;
/// Launches gather behind a long kernel for at most this long, in case it is waiting for the host.
inline constexpr auto patience_behind_a_kernel = 250ms;
/// Holding is judged after this many calls or waits. It goes on if most launches were in graphs, or if the
/// program waited for under that part of the driver's time.
inline constexpr std::uint64_t calls_in_a_trial = 8192;
inline constexpr std::uint64_t waits_in_a_trial = 256;
inline constexpr double most_time_waited = 0.7;
/// Then this many times the trial's calls pass before the next. Later pauses grow, up to a limit.
inline constexpr std::uint64_t first_trials_aside = 1;
inline constexpr std::uint64_t most_trials_aside = 128;
/// This many would have filled the stream's hardware queue several times, so the function has run.
inline constexpr std::uint64_t calls_behind_a_host_function = 4096;
/// The host is busy if the second thread has a core for under this part of that time.
inline constexpr double least_time_on_a_core = 0.7;
inline constexpr auto time_to_judge_the_host = 40ms;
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
