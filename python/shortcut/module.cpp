// A shortcut stands in for a library's own call of a kernel. It makes a launch itself only after it has seen
// the library give the driver the very bytes that it would have, for that kernel and those types.

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <optional>

#include "bindings/surviving_exit.hpp"
#include "shortcut/packed_launch.hpp"

namespace abreast::shortcut {
namespace {

using python::surviving_exit;

// After so many launches of one kind, the library is told of one. Buffers that take turns by twos, threes or
// fours are back where they were at the first.
constexpr std::array<long, 2> milestones{12, 1024};
constexpr char described = 'a';  // as a code for an argument

struct Arguments {
  nb::handle kernel;
  PyObject* tuple;
  PyObject* keywords;  // or null

  std::span<PyObject* const> of_the_kernel() const {
    return {PySequence_Fast_ITEMS(tuple), static_cast<std::size_t>(PyTuple_GET_SIZE(tuple))};
  }
  nb::list as_a_list() const { return nb::list(nb::handle(tuple)); }
};

// What one look at a call has found.
struct Reading {
  struct Argument {
    char own_code;
    const Facts* facts;
  };

  boost::container::small_vector<Argument, 32> arguments;
  nb::object launches;
  nb::object key;  // the context and the arguments' types
};

std::string_view bytes_in(nb::handle bytes) {
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

bool read_size(nb::handle value, unsigned& size) {
  int overflow = 0;
  const long read = PyLong_CheckExact(value.ptr()) ? PyLong_AsLongAndOverflow(value.ptr(), &overflow) : -1;
  size = static_cast<unsigned>(read);
  return read >= 0 && read <= INT32_MAX;
}

bool read_sizes(nb::handle tuple, std::size_t least, std::array<unsigned, 3>& sizes) {
  const std::size_t count = PyTuple_CheckExact(tuple.ptr()) ? PyTuple_GET_SIZE(tuple.ptr()) : 0;
  for (std::size_t axis = 0; axis < count; ++axis) {
    if (axis == sizes.size() || !read_size(PyTuple_GET_ITEM(tuple.ptr(), axis), sizes[axis])) return false;
  }
  return count >= least;
}

class Shortcut {
 public:
  Shortcut(ternaryfunc original, const nb::object& library)
      : original_(original),
        facts_(library.attr("facts_of")),
        codes_for_(library.attr("codes_for")),
        note_launch_(library.attr("note_launch")),
        stream_type_(library.attr("stream_type")) {
    read_types(library);
  }

  void read_types(const nb::object& library) {
    for (const auto [type, code] : nb::dict(library.attr("own_codes")))
      own_codes_[nb::borrow(type).release().ptr()] = *nb::cast<const char*>(code);
  }

  nb::object call(const Arguments& arguments) {
    PackedLaunch launch;
    Reading found;
    if (!read(arguments, launch.shape, found)) return call_original(arguments);
    const nb::object known = nb::borrow(PyDict_GetItem(found.launches.ptr(), found.key.ptr()));
    if (!known || PyLong_CheckExact(known.ptr()))
      return try_to_learn(arguments, found, known ? nb::cast<std::uint64_t>(known) : 0);
    if (!pack(arguments, found, PyList_GET_ITEM(known.ptr(), 1), launch)) return call_original(arguments);

    launch.function = static_cast<CUfunction>(PyLong_AsVoidPtr(PyList_GET_ITEM(known.ptr(), 0)));
    const CUresult status = make(launch);
    if (status == CUDA_SUCCESS) return count_launch(arguments, known), nb::none();
    // The library raises it in its own way.
    detail::find_gate()->fail_next_launch(status);
    const std::shared_ptr<void> undo(nullptr,
                                     [](void*) { detail::find_gate()->fail_next_launch(CUDA_SUCCESS); });
    return call_original(arguments);
  }

 private:
  void count_launch(const Arguments& arguments, const nb::object& known) const {
    detail::find_gate()->count_native_launches(1);
    const long launches = PyLong_AsLong(PyList_GET_ITEM(known.ptr(), 2)) + 1;
    if (launches > milestones.back()) return;
    known[2] = launches;
    if (std::ranges::count(milestones, launches) != 0)
      note_launch_(arguments.kernel, arguments.as_a_list(), known[0], launches);
  }

  // As the library does: PyCUDA keeps the GIL, and Numba's stream callbacks need it.
  CUresult make(PackedLaunch& launch) const {
    if (!stream_type_.is_none()) return launch.make();
    PyThreadState* const thread = PyEval_SaveThread();
    const CUresult status = launch.make();
    surviving_exit([&] { PyEval_RestoreThread(thread); });
    return status;
  }

  nb::object call_original(const Arguments& arguments) const {
    PyObject* result = surviving_exit(
        [&] { return original_(arguments.kernel.ptr(), arguments.tuple, arguments.keywords); });
    if (result == nullptr) throw nb::python_error();
    return nb::steal(result);
  }

  // Only PyCUDA takes these.
  bool read_keywords(const Arguments& arguments, Shape& shape) {
    bool has_block = false;
    PyObject* key = nullptr;
    PyObject* given = nullptr;
    for (Py_ssize_t place = 0;
         arguments.keywords != nullptr && PyDict_Next(arguments.keywords, &place, &key, &given) != 0;) {
      Py_ssize_t length = 0;
      const char* const text = PyUnicode_AsUTF8AndSize(key, &length);
      if (text == nullptr) return PyErr_Clear(), false;
      const std::string_view name(text, static_cast<std::size_t>(length));
      const nb::handle value = given;
      has_block = has_block || name == "block";
      if (name == "stream" && value.type().is(stream_type_)) {
        const Facts* stream = facts_.of(value);
        if (stream == nullptr) return false;
        std::memcpy(static_cast<void*>(&shape.stream), stream->data.data(), sizeof(void*));
      } else if (!(name == "block"    ? read_sizes(value, 3, shape.block)
                   : name == "grid"   ? read_sizes(value, 1, shape.grid)
                   : name == "shared" ? read_size(value, shape.shared_bytes)
                                      : name == "stream" && value.is_none())) {
        return false;
      }
    }
    return has_block;
  }

  // False where the library must make this launch. A question to Python may outdate the facts before it.
  bool read(const Arguments& arguments, Shape& shape, Reading& found) {
    for (int tries = 0; tries < 2; ++tries) {
      const std::uint64_t questions = facts_.questions();
      if (!read_once(arguments, shape, found)) return false;
      if (facts_.questions() == questions) return true;
    }
    return false;
  }

  bool read_once(const Arguments& arguments, Shape& shape, Reading& found) {
    boost::container::small_vector<std::uint64_t, 32> key{
        reinterpret_cast<std::uintptr_t>(current_context())};
    found.arguments.clear();
    for (const nb::handle argument : arguments.of_the_kernel()) {
      const auto type = own_codes_.find(argument.type().ptr());
      if (type == own_codes_.end()) return false;
      const Facts* facts = type->second == described ? facts_.of(argument) : nullptr;
      if (type->second == described && facts == nullptr) return false;
      key.push_back(facts != nullptr ? facts->kind : reinterpret_cast<std::uintptr_t>(type->first));
      found.arguments.push_back({type->second, facts});
    }
    const Facts* kernel = key.front() != 0 ? facts_.of(arguments.kernel) : nullptr;
    if (kernel == nullptr) return false;
    const std::string_view bytes(reinterpret_cast<const char*>(key.data()), key.size() * sizeof key.front());
    if (!kernel->last_key || bytes_in(kernel->last_key) != bytes)
      kernel->last_key = nb::bytes(bytes.data(), bytes.size());
    found.key = kernel->last_key;
    found.launches = kernel->launches;
    if (kernel->data.size() == sizeof shape)
      std::memcpy(static_cast<void*>(&shape), kernel->data.data(), sizeof shape);
    if (stream_type_.is_none() ? arguments.keywords != nullptr : !read_keywords(arguments, shape))
      return false;
    if (shape.stream == CU_STREAM_LEGACY) shape.stream = nullptr;
    return true;
  }

  static bool pack(const Arguments& arguments, const Reading& found, nb::handle codes, PackedLaunch& launch) {
    for (std::size_t place = 0; const char code : bytes_in(codes)) {
      const auto [own_code, facts] = found.arguments[place];
      const nb::handle value = arguments.of_the_kernel()[place++];
      if ((code == described) != (facts != nullptr)) return false;
      if (facts != nullptr) {
        launch.add_words(facts->data);
      } else if (!(code == own_code ? launch.add_scalar(code, value) : launch.add_number(code, value))) {
        return false;
      }
    }
    return true;
  }

  nb::object try_to_learn(const Arguments& arguments, const Reading& found, std::uint64_t calls) {
    // A first launch also loads the kernel, and some values may not suit. Later tries come ever more rarely.
    found.launches[found.key] = calls + 1;
    if (!std::has_single_bit(calls + 1)) return call_original(arguments);
    std::optional<Witness> witness(std::in_place);
    nb::object result = call_original(arguments);
    const std::optional<PackedLaunch> seen =
        witness->only_launch() != nullptr ? std::optional(*witness->only_launch()) : std::nullopt;
    witness.reset();
    if (!seen) return result;

    const nb::list given = arguments.as_a_list();
    const nb::object codes = codes_for_(arguments.kernel, given);
    PackedLaunch own;
    Reading again;
    if (!nb::isinstance<nb::bytes>(codes) || nb::len(codes) != given.size() ||
        !read(arguments, own.shape, again) || !again.key.equal(found.key) ||
        !pack(arguments, again, codes, own) || own.shape != seen->shape || own.arguments != seen->arguments)
      return result;
    const auto function = reinterpret_cast<std::uintptr_t>(seen->function);
    found.launches[found.key] = nb::list(nb::make_tuple(function, codes, 0));
    note_launch_(arguments.kernel, given, function, 0);
    return result;
  }

  ternaryfunc original_;
  FactsByObject facts_;
  nb::object codes_for_;
  nb::object note_launch_;
  nb::object stream_type_;
  std::unordered_map<PyObject*, char> own_codes_;  // by type
};

// They last for good, as their classes do.
auto& shortcuts = *new std::vector<std::pair<PyTypeObject*, Shortcut*>>;

PyObject* call(PyObject* kernel, PyObject* tuple, PyObject* keywords) noexcept {
  try {
    const auto own = std::ranges::find_if(
        shortcuts, [&](const auto& each) { return PyObject_TypeCheck(kernel, each.first) != 0; });
    return surviving_exit([&] { return own->second->call({kernel, tuple, keywords}).release().ptr(); });
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// Going through a method named __call__ would cost as much as all the rest.
void take_over_calls_of(nb::handle kernel_class, const nb::object& library) {
  auto* const type = reinterpret_cast<PyTypeObject*>(kernel_class.ptr());
  const auto known = std::ranges::find(shortcuts, type, &std::pair<PyTypeObject*, Shortcut*>::first);
  if (known != shortcuts.end()) return known->second->read_types(library);
  shortcuts.emplace_back(type, new Shortcut(type->tp_call, library));
  type->tp_call = call;
}

}  // namespace
}  // namespace abreast::shortcut

NB_MODULE(_shortcut, module) {
  using namespace abreast;
  if (detail::find_gate() == nullptr)
    throw nanobind::import_error("This process is not behind the gate of `abreast run`.");
  nanobind::set_leak_warnings(false);
  module.def("take_over_calls_of", shortcut::take_over_calls_of);
  module.def("ticket_for", [](std::uintptr_t kernel) {
    return detail::find_gate()->ticket_for(reinterpret_cast<void*>(kernel));
  });
  module.def("offer_code", [](std::uint64_t ticket, const nanobind::bytes& code) {
    detail::find_gate()->offer_code(ticket, code.c_str(), code.size());
  });
}
