#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "abreast/detail/exchange.hpp"
#include "bindings/array.hpp"
#include "bindings/device.hpp"
#include "bindings/module.hpp"
#include "bindings/mpi_communicator.hpp"
#include "bindings/param.hpp"
#include "front/handles.hpp"

namespace abreast::python {
namespace {

struct SharedChannel {
  std::shared_ptr<halo::Channel> channel;
};

using GivenLists = std::map<int, nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig>>;

HaloLists copied(const GivenLists& given) {
  HaloLists lists;
  for (const auto& [peer, list] : given) lists[peer].assign(list.data(), list.data() + list.size());
  return lists;
}

// A Param, or an Array.
halo::Field field_of(nb::handle array, std::size_t values_per_node, const Call& call) {
  if (Py_TYPE(array.ptr()) == Param::type) {
    Param& param = *nb::inst_ptr<Param>(array);
    param.layout_is_fixed = param.layout_is_fixed || call.scope().recording != nullptr;
    return {{.kind = Operand::Kind::param, .data = param.state.get()}, values_per_node};
  }
  const auto& x = nb::cast<const Array&>(array);
  if (x.read_only)
    throw ArgumentError("Halo: the array is read-only, but would be written. Use a copy of it.");
  return {x.operand(), values_per_node};
}

using GivenFields = std::vector<std::pair<nb::object, std::size_t>>;

template <auto Method>
Task exchange(const halo::Exchange& self, const GivenFields& given) {
  Call call;
  std::vector<halo::Field> fields;
  fields.reserve(given.size());
  for (const auto& [array, values_per_node] : given) fields.push_back(field_of(array, values_per_node, call));
  return call.run([&] { return (self.*Method)(fields); });
}

// What is wrong is for every rank to raise.
HaloOptions options_from(const Started& started, double timeout, std::string_view transport,
                         std::string& problem) {
  HaloOptions options{Handles::runtime(*started.core), std::chrono::duration<double>(timeout)};
  try {
    options.transport = halo::transport_named(transport, "transport");
  } catch (const ArgumentError& error) {
    problem = error.what();
  }
  return options;
}

void bind_grids(nb::module_& module) {
  using Sizes = std::vector<std::int64_t>;
  nb::class_<Grid>(module, "Grid").def(nb::init<Sizes, Sizes, std::vector<bool>, bool, Sizes>());
  nb::class_<GridBox>(module, "GridBox").def_ro("first", &GridBox::first).def_ro("last", &GridBox::last);
  nb::class_<GridPart>(module, "GridPart")
      .def_ro("shape", &GridPart::shape)
      .def_ro("ranks", &GridPart::ranks)
      .def_ro("coordinates", &GridPart::coordinates)
      .def_ro("owned", &GridPart::owned)
      .def_ro("place", &GridPart::place)
      .def_ro("interior", &GridPart::interior)
      .def_ro("edges", &GridPart::edges);
}

}  // namespace

void bind_halo(nb::module_& module) {
  nb::class_<SharedChannel>(module, "Channel")
      .def(
          "__init__",
          [](SharedChannel* self, nb::handle mpi, const Started& started) {
            auto calls = communicator_over(mpi);
            new (self) SharedChannel{Call().run(
                [&] { return halo::make_channel(std::move(calls), {Handles::runtime(*started.core)}); })};
          },
          "mpi"_a, "started"_a)
      .def(
          "end_job",
          [](const SharedChannel& self, const std::string& cause) { halo::end_job(*self.channel, cause); },
          "cause"_a);

  module.def(
      "local_gpu", local_gpu,
      "The number of this rank's GPU: its place on its node, modulo the GPUs that it sees. It starts no "
      "context, so other libraries can be given it first.");
  module.def("close_channels", [](const std::vector<SharedChannel>& given) {
    std::vector<std::shared_ptr<halo::Channel>> all(given.size());
    std::ranges::transform(given, all.begin(), &SharedChannel::channel);
    Call().run([&] { halo::close(all); });
  });
  module.def("name_of_its_end", halo::name_of_its_end);

  bind_grids(module);
  nb::class_<halo::Exchange>(module, "Exchange")
      .def(
          "__init__",
          [](halo::Exchange* self, const SharedChannel& shared, const Started& started,
             const GivenLists& send, const GivenLists& receive, const std::optional<Grid>& grid,
             double timeout, std::string_view transport, std::string problem) {
            const HaloOptions options = options_from(started, timeout, transport, problem);
            Call().run_slow([&] {
              grid ? new (self) halo::Exchange(shared.channel, *grid, options, problem)
                   : new (self)
                         halo::Exchange(shared.channel, copied(send), copied(receive), options, problem);
            });
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
          nb::sig("def __init__(self, channel: Channel, started: Started, send: object, receive: object, "
                  "grid: Grid | None, timeout: float, transport: str, problem: str, /) -> None"))
      .def("update", exchange<&halo::Exchange::update>)
      .def("accumulate", exchange<&halo::Exchange::accumulate>)
      .def("sum",
           [](const halo::Exchange& self, nb::handle array) {
             Call call;
             const halo::Field field = field_of(array, 1, call);
             return call.run([&] { return self.sum(field.array); });
           })
      .def_prop_ro("transport", [](const halo::Exchange& self) { return halo::name_of(self.transport()); })
      .def_prop_ro("why_not_faster", &halo::Exchange::why_not_faster)
      .def_prop_ro("part", &halo::Exchange::part);
}

}  // namespace abreast::python
