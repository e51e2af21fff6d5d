// Checks, before each replay, that what a function can reach in Python is as it was.

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "bindings/module.hpp"

namespace abreast::python {
namespace {

// A number that was assigned again is the same, but -0.0 is not 0.0.
bool is_same(nb::handle now, nb::handle before) {
  if (now.is(before)) return true;
  if (!now || !before || !now.type().is(before.type())) return false;
  PyObject* const value = now.ptr();
  if (PyFloat_Check(value)) {
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(value)) ==
           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(before.ptr()));
  }
  return (PyLong_Check(value) || PyUnicode_Check(value) || PyBytes_Check(value)) && now.equal(before);
}

struct Item {
  nb::handle dict;
  nb::handle key;
  nb::handle value;

  bool holds() const { return is_same(PyDict_GetItem(dict.ptr(), key.ptr()), value); }
};

// A dict's keys and values in turn, or a list's items.
struct Contents {
  nb::handle container;
  nb::handle items;  // a tuple

  bool holds() const {
    auto each = [&, next = Py_ssize_t{0}](PyObject* item) mutable {
      return is_same(item, PyTuple_GET_ITEM(items.ptr(), next++));
    };
    PyObject* const given = container.ptr();
    if (PyList_Check(given)) {
      const std::span now(PySequence_Fast_ITEMS(given), static_cast<std::size_t>(PyList_GET_SIZE(given)));
      return PyList_GET_SIZE(given) == PyTuple_GET_SIZE(items.ptr()) &&
             std::ranges::all_of(now, std::ref(each));
    }
    if (2 * PyDict_GET_SIZE(given) != PyTuple_GET_SIZE(items.ptr())) return false;
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(given, &position, &key, &value) != 0;) {
      if (!each(key) || !each(value)) return false;
    }
    return true;
  }
};

struct Reading {
  nb::handle function;
  nb::handle argument;
  nb::handle value;
  bool by_equality = false;

  bool holds() const {
    const nb::object now = nb::steal(PyObject_CallOneArg(function.ptr(), argument.ptr()));
    if (!now && PyErr_ExceptionMatches(PyExc_Exception) == 0) throw nb::python_error();
    if (!now) PyErr_Clear();
    return is_same(now, value) || (now && by_equality && now.equal(value));
  }
};

// It owns no object: they are all in a list that the package keeps beside it, where the collector can see
// them.
class Guards {
 public:
  void add(std::variant<Item, Contents, Reading> guard) { all_.push_back(guard); }

  bool hold() const { return std::ranges::all_of(all_, holds); }

  std::vector<std::size_t> broken() const {
    std::vector<std::size_t> numbers;
    for (std::size_t number = 0; number < all_.size(); ++number) {
      if (!holds(all_[number])) numbers.push_back(number);
    }
    return numbers;
  }

 private:
  static bool holds(const std::variant<Item, Contents, Reading>& guard) {
    return std::visit([](const auto& each) { return each.holds(); }, guard);
  }

  std::vector<std::variant<Item, Contents, Reading>> all_;
};

}  // namespace

void bind_guards(nb::module_& module) {
  nb::class_<Guards>(module, "Guards", "The caller keeps all that it gives these alive.")
      .def(nb::init<>())
      .def(
          "add_item",
          [](Guards& self, const nb::typed<nb::dict, nb::str, nb::any>& dict, nb::handle key,
             nb::handle value) { self.add(Item{dict, key, value}); },
          "dict"_a, "key"_a, "value"_a.none())
      .def(
          "add_contents",
          [](Guards& self, nb::handle container,
             const nb::typed<nb::tuple, nb::object, nb::ellipsis>& items) {
            if (!PyList_Check(container.ptr()) && !PyDict_Check(container.ptr()))
              throw nb::type_error("Give a list or a dict.");
            self.add(Contents{container, items});
          },
          "container"_a, "items"_a)
      .def(
          "add_reading",
          [](Guards& self, nb::handle function, nb::handle argument, nb::handle value, bool by_equality) {
            self.add(Reading{function, argument, value, by_equality});
          },
          "function"_a, "argument"_a.none(), "value"_a.none(), "by_equality"_a)
      .def("hold", &Guards::hold)
      .def("broken", &Guards::broken);
}

}  // namespace abreast::python
