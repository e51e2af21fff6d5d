#include "bindings/library_streams.hpp"

#include <algorithm>
#include <vector>

#include "bindings/call.hpp"
#include "front/sharing.hpp"

namespace abreast::python {
namespace {

Import stream_readers{"abreast._streams", "stream_readers"};
Import may_have_blocking_streams{"abreast._streams", "may_have_blocking_streams"};

BlockingStreams libraries_have = BlockingStreams::unknown;

// See `stream_readers` in _streams.py. Every launch runs these, so they take no references: a reader that has
// been replaced is kept, since another thread may be inside it.
struct StreamReader {
  std::string_view library;
  nb::handle read;
  nb::object on_default{};  // what it last gave for a default stream, which is then known by identity
};
using StreamReaders = std::vector<StreamReader>;

StreamReaders& current_readers() {
  static PyObject* const modules = PyImport_GetModuleDict();
  static Py_ssize_t modules_then = 0;
  static nb::handle listed;
  static StreamReaders* readers = nullptr;
  const Py_ssize_t modules_now = PyDict_GET_SIZE(modules);
  if (modules_now == modules_then) return *readers;

  nb::object found = stream_readers();
  if (nb::len(found) != 0) libraries_have = std::max(libraries_have, BlockingStreams::none);
  if (nb::cast<bool>(may_have_blocking_streams())) libraries_have = BlockingStreams::possible;
  if (!listed || !found.equal(listed)) {
    auto fresh = std::make_unique<StreamReaders>();
    for (const nb::handle entry : found) fresh->push_back({nb::borrow<nb::str>(entry[0]).c_str(), entry[1]});
    listed = found.release();
    readers = fresh.release();
  }
  modules_then = modules_now;
  return *readers;
}

}  // namespace

void read_library_streams(Device& device, LibraryStreams& streams, nb::list* owners) {
  for (StreamReader& reader : current_readers()) {
    nb::object given = call_user_with(reader.read, nb::steal(PyLong_FromLong(ordinal_of(device.info()))));
    Stream stream = nullptr;
    if (!given.is(reader.on_default)) {
      const bool is_handle = PyLong_Check(given.ptr());
      stream = stream_numbered(nb::cast<std::uintptr_t>(is_handle ? given : given.attr("ptr")));
      if (stream != nullptr && owners != nullptr && !is_handle) owners->append(given);
      if (stream == nullptr) reader.on_default = std::move(given);
    }
    streams.push_back({stream, reader.library});
  }
  auto known = device.blocking_streams.load(std::memory_order_relaxed);
  while (known < libraries_have && !device.blocking_streams.compare_exchange_weak(known, libraries_have)) {
  }
}

}  // namespace abreast::python
