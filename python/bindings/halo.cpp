#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include "abreast/detail/exchange.hpp"
#include "bindings/array.hpp"
#include "bindings/device.hpp"
#include "bindings/module.hpp"
#include "bindings/mpi_transport.hpp"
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

template <auto Method, class... Rest>
Task submit(const halo::Exchange& self, const Array& x, Rest... rest) {
  if (x.read_only)
    throw ArgumentError("Halo: the array is read-only, but would be written. Use a copy of it.");
  return Call().run([&] { return (self.*Method)(x.view, rest...); });
}

}  // namespace

void bind_halo(nb::module_& module) {
  nb::class_<SharedChannel>(module, "Channel")
      .def(
          "__init__",
          [](SharedChannel* self, nb::handle transport, const Started& started) {
            auto calls = transport_over(transport);
            new (self) SharedChannel{Call().run(
                [&] { return halo::make_channel(std::move(calls), {Handles::runtime(*started.core)}); })};
          },
          "transport"_a, "started"_a)
      .def("close", [](const SharedChannel& self) { Call().run([&] { halo::close(*self.channel); }); })
      .def(
          "end_job",
          [](const SharedChannel& self, const std::string& cause) { halo::end_job(*self.channel, cause); },
          "cause"_a);

  nb::class_<halo::Exchange>(module, "Exchange")
      .def(
          "__init__",
          [](halo::Exchange* self, const SharedChannel& shared, const Started& started,
             const GivenLists& send, const GivenLists& receive, double timeout, const std::string& problem) {
            const HaloOptions options{Handles::runtime(*started.core),
                                      std::chrono::duration<double>(timeout)};
            Call().run_slow([&] {
              new (self) halo::Exchange(shared.channel, copied(send), copied(receive), options, problem);
            });
          },
          nb::sig("def __init__(self, channel: Channel, started: Started, send: object, receive: object, "
                  "timeout: float, problem: str, /) -> None"))
      .def("update", submit<&halo::Exchange::update, std::size_t>)
      .def("accumulate", submit<&halo::Exchange::accumulate, std::size_t>)
      .def("sum", submit<&halo::Exchange::sum>);
}

}  // namespace abreast::python
