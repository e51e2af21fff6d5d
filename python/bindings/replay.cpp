#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <boost/container/small_vector.hpp>

#include "bindings/device.hpp"
#include "bindings/module.hpp"
#include "watch/pause.hpp"
#include "watch/replayer.hpp"
#include "watch/watch.hpp"

namespace abreast::python {
namespace {

using watch::Comparison;
using watch::Pause;
using watch::Replayer;
using watch::Sighting;
using watch::Watch;

using Bounds = std::vector<std::pair<std::uintptr_t, std::uintptr_t>>;
using Inputs = std::vector<std::tuple<std::uintptr_t, std::uintptr_t, std::optional<std::uint64_t>>>;

std::vector<Range> ranges_of(const Bounds& bounds) {
  std::vector<Range> ranges;
  ranges.reserve(bounds.size());
  for (const auto& [begin, end] : bounds) ranges.push_back({begin, end});
  return ranges;
}

std::unique_ptr<Watch> start_watch(const Started& started) {
  Core& core = *started.core;
  core.check_alive();
  return std::make_unique<Watch>(open_cupti(find_cupti(core.info().driver_version)), load_driver(),
                                 core.device(), calls::Uploads::kept);
}

Sighting finish_watch(Watch& watch, const Inputs& inputs) {
  std::vector<watch::Input> taken;
  taken.reserve(inputs.size());
  for (const auto& [begin, end, seed] : inputs) taken.push_back({{begin, end}, seed});
  return watch.finish(std::move(taken));
}

std::unique_ptr<Replayer> make_replayer(const Started& started, const Sighting& sighting,
                                        const Comparison& comparison, const Bounds& kept, const Bounds& fixed,
                                        const Bounds& results, const std::vector<std::uintptr_t>& streams) {
  watch::Surroundings surroundings{ranges_of(kept), ranges_of(fixed), ranges_of(results), {}};
  for (const std::uintptr_t stream : streams)
    surroundings.streams.push_back(reinterpret_cast<Stream>(stream == 1 ? 0 : stream));
  return std::make_unique<Replayer>(load_driver(), started.core->device(), sighting, comparison.movement,
                                    std::move(surroundings));
}

int run_replayer(Replayer& replayer, const nb::typed<nb::list, int>& given) {
  boost::container::small_vector<std::uint64_t, 16> starts;
  for (const nb::handle start : given) starts.push_back(nb::cast<std::uint64_t>(start));
  return static_cast<int>(replayer.run({starts.data(), starts.size()}));
}

std::optional<std::pair<std::size_t, bool>> loop(Replayer& replayer, const std::vector<std::uint64_t>& starts,
                                                 std::size_t times, std::uintptr_t flag, std::uint64_t mask) {
  const auto looped = replayer.loop(starts, times, {reinterpret_cast<const void*>(flag), mask});
  if (!looped) return std::nullopt;
  return std::pair(looped->turns, looped->is_stopped);
}

}  // namespace

void bind_replay(nb::module_& module) {
  nb::class_<Sighting>(module, "Sighting")
      .def_prop_ro("why_not", [](const Sighting& self) { return self.work.why_not; })
      .def_prop_ro("operations", [](const Sighting& self) { return self.work.program.size(); })
      .def_prop_ro("blocks",
                   [](const Sighting& self) {
                     Bounds blocks;
                     for (const Range block : self.work.blocks) blocks.emplace_back(block.begin, block.end);
                     return blocks;
                   })
      .def(
          "touches",
          [](const Sighting& self, const Bounds& bounds, std::uint32_t operations) {
            const Program& program = self.work.program;
            return watch::touches(program.nodes().first(std::min(operations, program.size())),
                                  ranges_of(bounds));
          },
          "bounds"_a, "operations"_a, "Whether that many of its first operations name an address there.");
  nb::class_<Watch>(module, "Watch")
      .def_prop_ro("is_refused", &Watch::is_refused)
      .def_prop_ro("operations", &Watch::operations)
      .def("finish", finish_watch, "inputs"_a);
  nb::class_<Pause>(module, "Pause", "Calls that run the function, since watching it has failed.")
      .def(nb::init<>())
      .def("begin", &Pause::begin, "why"_a)
      .def_ro("why", &Pause::why)
      .def_rw("calls_left", &Pause::calls_left);
  nb::class_<Comparison>(module, "Comparison").def_ro("why_not", &Comparison::why_not);
  nb::class_<Replayer>(module, "Replayer")
      .def("run", run_replayer, "starts"_a,
           "0 if it was queued, 1 for addresses that it cannot take, and 2 in a capture.")
      .def("loop", loop, "starts"_a, "times"_a, "flag"_a, "mask"_a, nb::call_guard<nb::gil_scoped_release>(),
           "The turns that ran, and whether the flag ended them. None where the device cannot.");

  module.def("start_watch", start_watch, "started"_a);
  module.def(
      "compare_sightings",
      [](const Sighting& earlier, const Sighting& later, const Comparison* known) {
        return watch::compare(earlier, later, known != nullptr ? &known->movement : nullptr);
      },
      "earlier"_a, "later"_a, "known"_a.none());
  module.def("make_replayer", make_replayer, nb::keep_alive<0, 2>(), "started"_a, "sighting"_a,
             "comparison"_a, "kept"_a, "fixed"_a, "results"_a, "streams"_a);
}

}  // namespace abreast::python
