#include "bindings/library_streams.hpp"

#include <map>
#include <memory>
#include <vector>

#include "bindings/call.hpp"

namespace abreast::python {
namespace {

Import stream_readers{"abreast._streams", "stream_readers"};

// See `stream_readers` in _streams.py.
struct StreamReader {
  std::string_view library;
  nb::object read;
  nb::object ordinal;
  nb::object on_default{};  // what it last gave for a default stream, which is then known by identity
};
using StreamReaders = std::vector<StreamReader>;

// A reader may let go of the GIL, and another thread may replace the list meanwhile.
std::shared_ptr<StreamReaders> readers_for(const Core& core) {
  struct Known {
    Py_ssize_t modules = 0;
    std::shared_ptr<StreamReaders> readers;
  };
  static auto* const by_core = new std::map<const Core*, Known>;
  static PyObject* const modules = PyImport_GetModuleDict();
  Known& known = (*by_core)[&core];
  if (known.modules == PyDict_GET_SIZE(modules)) return known.readers;

  const Py_ssize_t imported = PyDict_GET_SIZE(modules);
  auto readers = std::make_shared<StreamReaders>();
  for (const nb::handle entry : stream_readers()) {
    // Kept for good, since messages point into it.
    const char* library = nb::borrow<nb::str>(nb::handle(entry[0]).inc_ref()).c_str();
    readers->push_back({library, entry[1], nb::int_(ordinal_of(core))});
  }
  known = {imported, readers};
  return readers;
}

}  // namespace

boost::container::small_vector<CurrentStream, 3> current_streams(const Core& core) {
  boost::container::small_vector<CurrentStream, 3> found;
  const auto readers = readers_for(core);
  for (StreamReader& reader : *readers) {
    nb::object given = call_user_with(reader.read, reader.ordinal);
    if (given.is(reader.on_default)) continue;
    const bool is_handle = PyLong_Check(given.ptr());
    const Stream stream = stream_from(nb::cast<std::uintptr_t>(is_handle ? given : given.attr("ptr")));
    if (stream == nullptr) {
      reader.on_default = std::move(given);
    } else {
      found.push_back({{stream, reader.library}, is_handle ? nb::object() : std::move(given)});
    }
  }
  return found;
}

std::size_t stream_libraries(const Core& core) { return readers_for(core)->size(); }

}  // namespace abreast::python
