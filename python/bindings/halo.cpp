#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include "abreast/detail/exchange.hpp"
#include "api/handles.hpp"
#include "bindings/array.hpp"
#include "bindings/device.hpp"
#include "bindings/module.hpp"
#include "runtime/arguments.hpp"

namespace abreast::python {
namespace {

nb::object memory_of(const void* data, std::size_t bytes) {
  static char nothing = 0;
  return nb::steal(
      PyMemoryView_FromMemory(data != nullptr ? static_cast<char*>(const_cast<void*>(data)) : &nothing,
                              static_cast<Py_ssize_t>(bytes), PyBUF_WRITE));
}

// Calls the package's _Transport, which is on mpi4py.
class PythonTransport final : public halo::Transport {
 public:
  explicit PythonTransport(nb::handle calls)
      : calls_(keep(calls)),
        rank_(nb::cast<int>(calls.attr("rank"))),
        size_(nb::cast<int>(calls.attr("size"))),
        allows_any_thread_(nb::cast<bool>(calls.attr("allows_any_thread"))) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  bool allows_any_thread() const override { return allows_any_thread_; }

  void open() override {
    const Gil gil;
    call("open");
  }

  void start_messages(std::span<const halo::Message> sends, std::span<const halo::Message> receives,
                      int tag) override {
    const Gil gil;
    call("start_messages", list_of(sends), list_of(receives), tag);
  }

  void start_sum(void* values, int count, Scalar type) override {
    const Gil gil;
    const std::string name = element_name({type, 0});
    call("start_sum",
         memory_of(values, static_cast<std::size_t>(count) * DType::of(nb::str(name.c_str())).element.size),
         name);
  }

  void start_all_to_all(std::span<std::int64_t> one_for_each) override {
    const Gil gil;
    call("start_all_to_all", memory_of(one_for_each.data(), one_for_each.size_bytes()));
  }

  bool test() override {
    const Gil gil;
    return nb::cast<bool>(call("test"));
  }

  void notify(int peer, std::span<const std::byte> notice) override {
    const Gil gil;
    call("notify", peer, memory_of(notice.data(), notice.size()));
  }

  std::optional<int> take_notice(std::span<std::byte> notice) override {
    const Gil gil;
    const nb::object peer = call("take_notice", memory_of(notice.data(), notice.size()));
    return peer.is_none() ? std::nullopt : std::optional(nb::cast<int>(peer));
  }

  void abort() noexcept override {
    const Gil gil;
    Py_XDECREF(PyObject_CallMethod(calls_.get(), "abort", nullptr));
  }

 private:
  static nb::list list_of(std::span<const halo::Message> messages) {
    nb::list list;
    for (const auto& [peer, bytes] : messages)
      list.append(nb::make_tuple(peer, memory_of(bytes.data(), bytes.size())));
    return list;
  }

  // Python's error must not outlive the GIL.
  template <class... Arguments>
  nb::object call(const char* method, const Arguments&... arguments) const {
    try {
      return call_user(nb::handle(calls_.get()).attr(method), nb::make_tuple(arguments...));
    } catch (const nb::python_error& error) {
      throw StateError(std::string("MPI failed: ") + nb::repr(error.value()).c_str());
    }
  }

  Kept calls_;
  int rank_;
  int size_;
  bool allows_any_thread_;
};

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
            auto calls = std::make_unique<PythonTransport>(transport);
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
