// The same launches through abreast and through hand-written CUDA, on the same memory.

#include <fmt/core.h>
#include <malloc.h>

#include <abreast/abreast.hpp>
#include <algorithm>
#include <memory>
#include <random>

#include "dataset.hpp"
#include "support/resident_memory.hpp"

namespace ab = abreast;

namespace {

// A workload's data, and the answer that running it in order gives.
class Problem {
 public:
  explicit Problem(Workload given) : workload(std::move(given)) {
    for (std::size_t dataset = 0; dataset < workload.datasets; ++dataset) {
      arrays_.push_back(ab::empty<unsigned>(workload.elements));
      pointers.push_back(arrays_.back().data());
    }
    expected_.assign(workload.datasets, std::vector<unsigned>(workload.elements));
    for (const Job& job : workload.jobs) {
      for (unsigned& value : std::span(expected_[job.dataset]).first(std::size_t{job.grid} * job.block))
        value = 3 * value + job.salt;
    }
  }

  void submit() const {
    if (workload.from_nvcc) {
      static const ab::Kernel tiny = tiny_from_nvcc();
      for (const Job& job : workload.jobs) tiny[{job.grid, job.block}](arrays_[job.dataset], job.salt);
      return;
    }
    for (const Job& job : workload.jobs) ::submit(job, arrays_[job.dataset]);
  }

  const ab::Array<unsigned>& first_array() const { return arrays_.front(); }

  void reset() {
    for (const auto& array : arrays_) ab::zero(array);
    ab::wait();
    before_ = ab::counters();
  }

  ab::Counters ran() const { return ab::counters() - before_; }

  ab::Counters check() const {
    const ab::Counters counted = ran();
    for (std::size_t dataset = 0; dataset < arrays_.size(); ++dataset) {
      require(arrays_[dataset].to_vector() == expected_[dataset], "an answer is wrong");
    }
    return counted;
  }

  Workload workload;
  std::vector<unsigned*> pointers;

 private:
  std::vector<ab::Array<unsigned>> arrays_;
  std::vector<std::vector<unsigned>> expected_;
  ab::Counters before_;
};

// The batches, lone launches and graph replays that a run must show.
struct Path {
  std::uint64_t batches = 0;
  std::uint64_t launches = 0;
  std::uint64_t replays = 0;
  bool may_batch = false;   // then `launches` counts those in batches too
  std::uint64_t fused = 0;  // launches, in any number of batches
};

class Row {
 public:
  Row(std::string name, Workload workload) : name_(std::move(name)), workload_(std::move(workload)) {}

  void add(const std::string& name, const std::function<Run(const Problem&)>& make, Path path = {}) const {
    add_contender(name_, name, [name, make, path, workload = workload_] {
      const auto problem = std::make_shared<Problem>(workload);
      const auto check = [=] {
        const ab::Counters ran = problem->check();
        const bool launched_so = path.fused != 0 ? ran.fused_launches == path.fused
                                 : path.may_batch
                                     ? ran.launches + ran.batched_launches == path.launches
                                     : ran.batches == path.batches && ran.launches == path.launches;
        require(launched_so && ran.replays == path.replays,
                name + " took " + std::to_string(ran.batches) + " batches, " + std::to_string(ran.launches) +
                    " launches and " + std::to_string(ran.replays) + " replays");
      };
      return Contender{make(*problem), [problem] { problem->reset(); }, check,
                       [=] { return problem->ran().fused_launches == path.fused; }};
    });
  }

  void target(const std::string& ours, Bound bound, double factor, const std::string& baseline) const {
    add_target(name_, ours, bound, factor, baseline);
  }

  void add_cudastf() const {
#ifdef ABREAST_HAS_CUDASTF
    add("CUDASTF", [](const Problem& problem) { return with_cudastf(problem.workload, problem.pointers); });
#endif
  }

 private:
  std::string name_;
  Workload workload_;
};

Run one_stream(const Problem& problem) { return on_one_stream(problem.workload.jobs, problem.pointers); }
Run streams(const Problem& problem) { return on_a_stream_each(problem.workload.jobs, problem.pointers); }

// The best order to launch in by hand: every chain's first kernel, then every chain's second.
std::vector<Job> breadth_first(const Problem& problem) {
  std::vector<Job> jobs = problem.workload.jobs;
  std::ranges::stable_sort(jobs, {}, &Job::salt);
  return jobs;
}
Run streams_breadth_first(const Problem& problem) {
  return on_a_stream_each(breadth_first(problem), problem.pointers);
}
Run graph(const Problem& problem) { return as_captured_graph(breadth_first(problem), problem.pointers); }

Run no_scope(const Problem& problem) {
  return [&problem] {
    problem.submit();
    ab::wait();
  };
}

Run in_scope(const Problem& problem) {
  return [&problem] {
    {
      const ab::Concurrent scope;
      problem.submit();
    }
    ab::wait();
  };
}

// What a window costs until it has come back often enough to have a graph. One with a copy never gets one.
Run in_scope_on_lanes(const Problem& problem) {
  return [&problem, unrelated = ab::empty<unsigned>(1)] {
    {
      const ab::Concurrent scope;
      problem.submit();
      ab::copy(unrelated, problem.first_array().slice(0, 1));
    }
    ab::wait();
  };
}

Run as_plan(const Problem& problem) {
  return [plan = ab::record([&] { problem.submit(); })] { plan.run().wait(); };
}

// `make(chain, step)` gives a job; its dataset and salt are filled in here. They come chain by chain.
template <class Make>
Workload chains(std::size_t count, unsigned length, std::size_t elements, Make make) {
  Workload workload{count, elements, {}};
  for (std::size_t chain = 0; chain < count; ++chain) {
    for (unsigned step = 0; step < length; ++step) {
      Job& job = workload.jobs.emplace_back(make(static_cast<unsigned>(chain), step));
      job.dataset = chain;
      job.salt = step + 1;
    }
  }
  return workload;
}

Job tiny_job(unsigned /*chain*/, unsigned /*step*/) { return {.block = 400}; }

void add_tiny_kernels() {
  Workload workload = chains(64, 100, 400, tiny_job);
  std::ranges::stable_sort(workload.jobs, {}, &Job::salt);
  const Row row("64 datasets x 100 tiny kernels", workload);
  row.add("one stream", one_stream);
  row.add("a stream each", streams);
  row.add_cudastf();
  row.add("hand-captured graph", graph);
  row.add("abreast scope, no graph yet", in_scope_on_lanes, {.batches = 100});
  row.add("fused by hand", [](const Problem& problem) { return fused_by_hand(100, 400, problem.pointers); });
  workload.from_nvcc = true;
  const Row from_nvcc("64 datasets x 100 tiny kernels", workload);
  for (const auto& [name, how] : {std::pair<std::string, Run (*)(const Problem&)>("abreast scope", in_scope),
                                  {"abreast plan", as_plan}}) {
    row.add(name, how, {.replays = 1, .fused = 6400});
    from_nvcc.add(name + ", nvcc's kernel", how, {.replays = 1, .fused = 6400});
    row.target(name + ", nvcc's kernel", Bound::within_times_of, 1.1, name);
  }
  row.target("abreast plan", Bound::within_microseconds, 50, "");
  row.target("abreast scope", Bound::times_faster_than, 16, "a stream each");
  row.target("abreast scope, no graph yet", Bound::times_faster_than, 10, "a stream each");
  row.target("abreast plan", Bound::times_faster_than, 5, "hand-captured graph");
}

void add_long_chains() {
  const auto job = [](unsigned chain, unsigned step) {
    return Job{.kernel = static_cast<KernelName>(static_cast<unsigned>(KernelName::stage_0) + step),
               .grid = 1 + (chain + step) % 4,
               .block = 32U << (chain / 4 + step) % 4,
               .amount = 450};
  };
  const Row row("32 chains of three 450 us kernels", chains(32, 3, 1024, job));
  add_contender("32 chains of three 450 us kernels", "critical path", [=] {
    const auto alone = std::make_shared<Problem>(chains(1, 3, 1024, job));
    return Contender{one_stream(*alone), [alone] { alone->reset(); }, [alone] { alone->check(); }};
  });
  row.add("a stream each", streams);
  row.add("a stream each, breadth-first", streams_breadth_first);
  row.add_cudastf();
  row.add("hand-captured graph", graph);
  row.add("abreast scope, no graph yet", in_scope_on_lanes, {.launches = 96});
  row.add("abreast scope", in_scope, {.launches = 96, .replays = 1});
  row.target("abreast scope", Bound::within_times_of, 1.15, "critical path");
}

void add_varying_chains(KernelName kernel, unsigned unit_us) {
  std::mt19937 random(1);
  const auto job = [&](unsigned, unsigned) {
    return Job{.kernel = kernel,
               .grid = 2,
               .block = 128,
               .amount = unit_us * static_cast<unsigned>(1 + random() % 20)};
  };
  const Row row("32 chains of ten kernels of " + std::to_string(unit_us) + " to " +
                    std::to_string(20 * unit_us) + " us",
                chains(32, 10, 256, job));
  row.add("a stream each", streams);
  row.add("a stream each, breadth-first", streams_breadth_first);
  row.add_cudastf();
  row.add("hand-captured graph", graph);
  row.add("abreast scope, no graph yet", in_scope_on_lanes, {.launches = 320, .may_batch = true});
  for (const auto& [name, how] :
       {std::pair("abreast scope", &in_scope), std::pair("abreast plan", &as_plan)}) {
    row.add(name, how, {.launches = 320, .replays = 1});
    row.target(name, Bound::within_times_of, 1.15, "hand-captured graph");
  }
}

Row add_against_one_stream(const std::string& name, const Workload& workload, double tolerated,
                           Path in_a_scope) {
  Row row(name, workload);
  row.add("one stream", one_stream);
  row.add_cudastf();
  row.add("abreast, no scope", no_scope, {.launches = workload.jobs.size()});
  row.add("abreast scope", in_scope, in_a_scope);
  for (const char* ours : {"abreast, no scope", "abreast scope"})
    row.target(ours, Bound::within_times_of, tolerated, "one stream");
  return row;
}

void add_one_chain() {
  const Row row = add_against_one_stream("one chain of 1,000 tiny kernels", chains(1, 1000, 400, tiny_job),
                                         1.1, {.replays = 1, .fused = 1000});
  row.add("abreast scope, no graph yet", in_scope_on_lanes, {.launches = 1000});
  row.target("abreast scope, no graph yet", Bound::within_times_of, 1.2, "one stream");
}

void add_chain_of_two_kernels() {
  const auto job = [](unsigned, unsigned step) {
    return Job{.kernel = step % 2 == 0 ? KernelName::tiny : KernelName::mirrored, .block = 400};
  };
  const Row row("1,000 launches of two kernels in turn", chains(1, 1000, 400, job));
  row.add("hand-captured graph", graph);
  row.add("abreast plan", as_plan, {.replays = 1, .fused = 1000});
  row.target("abreast plan", Bound::times_faster_than, 2, "hand-captured graph");
}

void add_full_kernels() {
  const unsigned blocks = 64 * ab::device_info().sms;
  const auto job = [&](unsigned, unsigned) {
    return Job{.kernel = KernelName::full, .grid = blocks, .block = 256, .amount = 30'000};
  };
  add_against_one_stream("two kernels that fill the GPU", chains(2, 1, std::size_t{blocks} * 256, job), 1.02,
                         {.launches = 2});
}

}  // namespace

void add_comparisons() {
  add_tiny_kernels();
  add_long_chains();
  add_varying_chains(KernelName::varying_short, 10);
  add_varying_chains(KernelName::varying_long, 50);
  add_one_chain();
  add_chain_of_two_kernels();
  add_full_kernels();
}

// Both are kept, so that neither can reuse what the other freed.
void report_plan_memory() {
  Problem problem(chains(1, 100'000, 400, tiny_job));
  std::vector<Run> kept;
  const auto mib_for = [&](Run (*make)(const Problem&)) {
    problem.reset();
    malloc_trim(0);
    const double before = ab::testing::resident_mib();
    kept.emplace_back(make(problem))();
    require(problem.check().replays == (make == as_plan ? 1 : 0), "the plan did not run as a graph");
    malloc_trim(0);
    return ab::testing::resident_mib() - before;
  };
  const double ours = mib_for(as_plan);
  fmt::print("\n100,000 chained tasks hold {:.0f} MiB as a plan, and {:.0f} MiB as a hand-captured graph\n",
             ours, mib_for(graph));
}
