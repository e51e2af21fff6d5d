// The ways to give a launch its shape: kernel[grid, block], and Numba's longer spellings.

#include <fmt/format.h>

#include "bindings/kernel.hpp"

namespace abreast::python {
namespace {

Import handle_of_stream{"abreast._given_streams", "handle_of"};

std::int64_t integer_of(nb::handle number, const Kernel& kernel, std::string_view what) {
  if (std::int64_t plain = 0; PyLong_CheckExact(number.ptr()) && nb::try_cast(number, plain, false))
    return plain;
  if (PyIndex_Check(number.ptr()) == 0) {
    throw ArgumentError(fmt::format("{}: {} has {}, which is not an integer. Divide with //.", kernel.name,
                                    what, nb::repr(number).c_str()));
  }
  const Py_ssize_t value = PyNumber_AsSsize_t(number.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

Dim3 dim3_of(nb::handle given, const Kernel& kernel, std::string_view what) {
  if (!PyTuple_Check(given.ptr()) && !PyList_Check(given.ptr())) return {integer_of(given, kernel, what)};
  const std::size_t count = nb::len(given);
  if (count < 1 || count > 3)
    throw ArgumentError(fmt::format("{}: {} has {} sizes. Give one to three.", kernel.name, what, count));
  std::array<std::int64_t, 3> sizes{1, 1, 1};
  for (std::size_t axis = 0; axis < count; ++axis) sizes[axis] = integer_of(given[axis], kernel, what);
  return {sizes[0], sizes[1], sizes[2]};
}

void set_stream(Launcher& launcher, const Kernel& kernel, nb::handle stream) {
  if (stream.is_none()) return;
  const nb::object handle =
      handle_of_stream(stream, nb::str(kernel.name.c_str()), ordinal_of(kernel.core->info()));
  launcher.stream = stream_numbered(nb::cast<std::uintptr_t>(handle));
  if (!PyLong_Check(stream.ptr())) launcher.stream_owner = nb::borrow(stream);
}

Dim3 grid_covering(std::uint64_t threads, std::uint32_t block) { return {(threads + block - 1) / block}; }

}  // namespace

std::size_t count_from(nb::handle number, const Kernel& kernel, std::string_view what) {
  const std::int64_t count = integer_of(number, kernel, what);
  if (count < 0) throw ArgumentError(fmt::format("{}: {} is {}. Give 0 or more.", kernel.name, what, count));
  return static_cast<std::size_t>(count);
}

nb::object configure(nb::handle kernel, nb::handle shape) {
  const Kernel& self = *nb::inst_ptr<Kernel>(kernel);
  const Py_ssize_t count = PyTuple_Check(shape.ptr()) ? PyTuple_GET_SIZE(shape.ptr()) : 1;
  if (count < 2 || count > 4) {
    throw ArgumentError(fmt::format(
        "{}: launch it as kernel[grid, block](...), or as kernel[grid, block, stream, shared_bytes](...).",
        self.name));
  }
  const auto item = [&](Py_ssize_t index) { return nb::handle(PyTuple_GET_ITEM(shape.ptr(), index)); };
  Launcher launcher{nb::borrow(kernel), dim3_of(item(0), self, "the grid"),
                    dim3_of(item(1), self, "the block")};
  if (count > 2) set_stream(launcher, self, item(2));
  if (count > 3) launcher.shared_bytes = count_from(item(3), self, "shared_bytes");
  return new_object(std::move(launcher));
}

nb::object for_all(nb::handle kernel, nb::handle threads, nb::handle block, nb::handle stream,
                   nb::handle shared_bytes) {
  const Kernel& self = *nb::inst_ptr<Kernel>(kernel);
  Launcher launcher{nb::borrow(kernel)};
  const std::size_t count = count_from(threads, self, "ntasks");
  const std::size_t per_block = count_from(block, self, "tpb");
  if (count != 0 && per_block != 0) {
    launcher.block = per_block;
    launcher.grid = grid_covering(count, launcher.block.x);
  } else {
    launcher.threads = count;
  }
  set_stream(launcher, self, stream);
  launcher.shared_bytes = count_from(shared_bytes, self, "sharedmem");
  return new_object(std::move(launcher));
}

std::pair<Dim3, Dim3> shape_for_all(const Launcher& launcher, const LoadedKernel& build,
                                    std::size_t shared_bytes) {
  std::uint32_t& block = nb::inst_ptr<Kernel>(launcher.kernel)->fullest_blocks[{&build, shared_bytes}];
  if (block == 0) {
    build.core->check_alive();
    block = fullest_block(build, shared_bytes);
  }
  return {grid_covering(*launcher.threads, block), block};
}

}  // namespace abreast::python
