#include "bindings/blocks.hpp"

#include <vector>

#include "bindings/module.hpp"

namespace abreast::python {
namespace {

struct Block {
  nb::object open;
  std::vector<nb::object> opened{};
};

nb::object enter(Block& block) {
  nb::object opened = call_user(block.open, nb::tuple());
  nb::object value = nb::cast<Opened&>(opened).value;
  block.opened.push_back(std::move(opened));
  return value;
}

void leave(Block& block, nb::handle error_type, nb::handle /*error*/, nb::handle /*traceback*/) {
  if (block.opened.empty()) return;
  const nb::object opened = std::move(block.opened.back());
  block.opened.pop_back();
  nb::cast<Opened&>(opened).close(!error_type.is_none());
}

}  // namespace

void bind_blocks(nb::module_& module) {
  const nb::class_<Opened> opened(module, "Opened");
  nb::class_<Block>(module, "Block", "A context manager whose two ends run no Python code but `open`.")
      .def(nb::init<nb::object>(), "open"_a)
      .def_ro("open", &Block::open, nb::sig("def open(self, /) -> typing.Any"))
      .def("__enter__", enter, nb::sig("def __enter__(self) -> typing.Any"))
      .def("__exit__", leave, nb::arg().none(), nb::arg().none(), nb::arg().none());
}

}  // namespace abreast::python
