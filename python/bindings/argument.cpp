#include "bindings/argument.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <complex>
#include <cstring>
#include <unordered_map>

#include "bindings/param.hpp"
#include "bindings/parts.hpp"
#include "front/wording.hpp"

namespace abreast::python {
namespace {

Import reader_for{"abreast._readers", "reader_for"};
Import read_cupy{"abreast._readers", "_read_cupy"};
Import as_declared{"abreast._readers", "as_declared"};

// The fields of a Description, in _readers.py.
enum Field : Py_ssize_t { address, sizes, steps, elements, read_only, stream, stream_is_current, owner };

// A NumPy number is read directly, and any other object by a Python function.
struct Reader {
  const DType* number = nullptr;
  nb::handle function;
};

const Reader& reader_of(nb::handle object) {
  static auto* const readers = new std::unordered_map<PyTypeObject*, Reader>;
  PyTypeObject* const type = Py_TYPE(object.ptr());
  if (const auto found = readers->find(type); found != readers->end()) return found->second;
  const nb::handle found = reader_for(object.type().inc_ref()).release();
  const bool is_function = PyCallable_Check(found.ptr()) != 0;
  const Reader reader{is_function ? nullptr : &DType::of(found), found};
  return readers->try_emplace(type, reader).first->second;
}

// An array that an unfinished task has borrowed needs no second look from the driver, and no second owner.
struct Recent {
  std::shared_ptr<Storage> find(nb::handle given, const Core& core, Range extent, Stream named) const {
    auto alive = given.ptr() == object ? storage.lock() : nullptr;
    const bool same = alive && &alive->core == &core && alive->range == extent && alive->stream == named;
    return same ? alive : nullptr;
  }

  const PyObject* object = nullptr;
  std::weak_ptr<Storage> storage;
  const DType* dtype = nullptr;
};

Recent& recent_at(std::uintptr_t start) {
  constexpr unsigned bits = 12;
  static auto* const table = new std::array<Recent, 1U << bits>;
  return (*table)[start * 0x9E3779B97F4A7C15 >> (64 - bits)];
}

// Remembers where the last type that it met keeps the attribute.
struct Attribute {
  nb::object of(nb::handle object) {
    if (!object.type().is(type)) {
      descriptor = nb::getattr(object.type(), name, nb::none()).release();
      type = object.type().inc_ref();
    }
    const PyTypeObject& kind = *Py_TYPE(descriptor.ptr());
    if (kind.tp_descr_set == nullptr || kind.tp_descr_get == nullptr) return object.attr(name);
    PyObject* value = kind.tp_descr_get(descriptor.ptr(), object.ptr(), type.ptr());
    if (value == nullptr) throw nb::python_error();
    return nb::steal(value);
  }

  const char* name;
  nb::handle type{};
  nb::handle descriptor{};
};

nb::handle field(nb::handle description, Field which) { return PyTuple_GET_ITEM(description.ptr(), which); }

// The order of dimensions in which the elements lie side by side, if there is one.
char order_of(const Shape& shape, const Shape& strides, std::int64_t element_size) {
  boost::container::small_vector<std::size_t, 4> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return strides[axis]; });
  std::int64_t expected = element_size;
  for (const std::size_t axis : axes) {
    if (strides[axis] != expected) return 'A';
    expected *= shape[axis];
  }
  if (std::ranges::is_sorted(axes, std::greater())) return 'C';
  return std::ranges::is_sorted(axes) ? 'F' : 'P';
}

}  // namespace

std::string Place::name() const { return operand_name(task, via); }

void Place::refuse(std::string_view problem) const {
  throw ArgumentError(fmt::format("{} {}", name(), problem));
}

template <class Number>
void Argument::set_number(Number number) {
  std::memcpy(bytes_.data(), &number, sizeof number);
  operand.literal = true;
  operand.element = element_of<Number>;
  operand.data = bytes_.data();
}

void Argument::read(Call& call, Core& core, nb::handle object, const Place& place, Use use) {
  PyTypeObject* const type = Py_TYPE(object.ptr());
  if (type == Array::type) {
    kind = Kind::array;
    ours_ = nb::inst_ptr<Array>(object);
    dtype = ours_->dtype;
    operand = ours_->operand();
  } else if (type == &PyLong_Type) {
    read_integer(object, place);
  } else if (type == &PyFloat_Type) {
    set_number(PyFloat_AS_DOUBLE(object.ptr()));
  } else if (type == &PyBool_Type) {
    set_number(object.ptr() == Py_True);
  } else if (type == &PyComplex_Type) {
    set_number(std::complex(PyComplex_RealAsDouble(object.ptr()), PyComplex_ImagAsDouble(object.ptr())));
  } else if (object.is_none()) {
    kind = Kind::null;
    operand.kind = Operand::Kind::address;
  } else if (type == ReadOnly::type) {
    read(call, core, nb::inst_ptr<ReadOnly>(object)->wrapped, place, use);
    operand.only_read = true;
  } else if (type == ArrayPart::type) {
    read_part(call, core, *nb::inst_ptr<ArrayPart>(object), place, use);
  } else if (type == Param::type && use == Use::lasting) {
    kind = Kind::param;
    param = nb::inst_ptr<Param>(object);
    operand = {.kind = Operand::Kind::param, .data = param->state.get()};
  } else if (type == Param::type) {
    held_ = nb::inst_ptr<Param>(object)->value();
    read(call, core, nb::object(held_), place, use);
  } else {
    read_other(call, core, object, place, use);
  }
}

void Argument::read_part(Call& call, Core& core, const ArrayPart& part, const Place& place, Use use) {
  const Via::Kind where = place.via.kind;
  if (where != Via::Kind::argument && where != Via::Kind::reads && where != Via::Kind::writes)
    place.refuse(ArrayPart::misplaced);
  read(call, core, part.whole, place, std::max(use, Use::argument));
  Argument present;
  if (kind == Kind::param) {
    present.read(call, core, param->value(), place, Use::argument);
    param->layout_is_fixed = param->layout_is_fixed || call.scope().recording != nullptr;
  }
  const Argument& array = kind == Kind::param ? present : *this;
  if (array.kind != Kind::array || array.dtype == nullptr || part_)
    place.refuse(
        "is a part of something that is not an array on the device. Give ab.part a whole array there.");
  part_ = box_at(part.index, array.shape(), array.strides(), array.dtype->element.size, place);
  operand.part = &*part_;
}

void Argument::read_integer(nb::handle object, const Place& place) {
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) return set_number(number);
  const std::uint64_t large = PyLong_AsUnsignedLongLong(object.ptr());
  if (PyErr_Occurred() == nullptr) return set_number(large);
  PyErr_Clear();
  place.refuse("is an integer that does not fit in 64 bits. Pass a float if the kernel takes one.");
}

void Argument::read_buffer(nb::handle object, const DType& type) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
  std::memcpy(bytes_.data(), buffer.buf, std::min(bytes_.size(), static_cast<std::size_t>(buffer.len)));
  PyBuffer_Release(&buffer);
  dtype = &type;
  operand.element = type.element;
  operand.data = bytes_.data();
}

void Argument::read_other(Call& call, Core& core, nb::handle object, const Place& place, Use use) {
  const Reader reader = reader_of(object);
  if (reader.number != nullptr) return read_buffer(object, *reader.number);
  if (use == Use::pointer && reader.function.is(read_cupy.get()) &&
      read_cupy_directly(call, core, object, place))
    return;

  const nb::object found = call_user_with(reader.function, object);
  if (found.is_none()) {
    kind = Kind::on_host;
  } else if (PyUnicode_Check(found.ptr())) {
    place.refuse(nb::borrow<nb::str>(found).c_str());
  } else if (!PyTuple_Check(found.ptr())) {
    read(call, core, found, place, use);  // a plain Python number
  } else if (PyTuple_GET_SIZE(found.ptr()) == 2) {
    dtype = &DType::of(found[0]);
    held_ = found[1];
    operand.element = dtype->element;
    operand.data = nb::borrow<nb::bytes>(held_).data();
  } else {
    read_foreign(call, core, object, found, place, use);
  }
}

// What its reader would find, with no Python function: that costs as much as the rest of a launch. An array
// that is new to us on a stream other than the default is left to the reader, which keeps that stream.
bool Argument::read_cupy_directly(Call& call, Core& core, nb::handle object, const Place& place) {
  static Attribute data{"data"}, ptr{"ptr"}, type{"dtype"}, is_contiguous{"_c_contiguous"}, size{"size"};
  if (is_contiguous.of(object).ptr() != Py_True) return false;
  const std::optional<Stream> current = call.cupy_stream(core.device());
  if (!current) return false;
  const auto start = nb::cast<std::uintptr_t>(ptr.of(data.of(object)));
  const auto count = nb::cast<std::size_t>(size.of(object));
  const nb::object own_type = type.of(object);
  Recent& recent = recent_at(start);
  dtype = recent.dtype != nullptr && own_type.is(recent.dtype->numpy) ? recent.dtype : &DType::of(own_type);
  view_ = {recent.find(object, core, {start, start + count * dtype->element.size}, *current),
           reinterpret_cast<void*>(start), count, dtype->element};
  if (!view_.storage) {
    if (*current != nullptr) return false;
    Kept kept = keep(object);
    view_ = call.run([&] { return borrow(core, view_, std::move(kept), place.task, place.via); });
    view_.storage->stream = current;
    view_.storage->kept_by_tasks = true;
    recent = {object.ptr(), view_.storage, dtype};
  }
  kind = Kind::array;
  operand = as_operand(view_);
  return true;
}

void Argument::read_foreign(Call& call, Core& core, nb::handle object, nb::handle description,
                            const Place& place, Use use) {
  kind = Kind::array;
  const auto start = nb::cast<std::uintptr_t>(field(description, address));
  if (!field(description, elements).is_none()) dtype = &DType::of(field(description, elements));
  const Element element = dtype != nullptr ? dtype->element : element_of<std::uint8_t>;
  if (field(description, sizes).is_none()) {
    const auto allocation = core.device().allocation_at(reinterpret_cast<void*>(start));
    shape_ = {allocation ? static_cast<std::int64_t>(allocation->range.end - start) : 1};
  } else {
    read_sizes(field(description, sizes), shape_);
  }
  if (!field(description, steps).is_none()) read_sizes(field(description, steps), strides_);
  if (!strides_.empty() && strides_.size() != shape_.size())
    place.refuse("has a shape and strides of different lengths.");

  const Range extent = find_extent(start, count_of(shape_), element.size);
  const Element unit = has_gaps() ? element_of<std::byte> : element;
  view_ = {nullptr, reinterpret_cast<void*>(extent.begin), extent.size() / unit.size, unit};
  const Stream named = stream_numbered(nb::cast<std::uintptr_t>(field(description, stream)));
  Recent* const recent = use <= Use::argument ? &recent_at(start) : nullptr;
  if (recent != nullptr) view_.storage = recent->find(object, core, extent, named);

  if (!view_.storage) {
    Kept kept = keep(field(description, owner));
    view_ = call.run([&] { return borrow(core, view_, std::move(kept), place.task, place.via); });
    if (use != Use::lasting || field(description, stream_is_current).ptr() != Py_True)
      view_.storage->stream = named;
    if (field(description, stream_is_current).ptr() != Py_True)
      core.device().blocking_streams.store(BlockingStreams::possible, std::memory_order_relaxed);
    view_.storage->shared = use == Use::lasting;
    view_.storage->kept_by_tasks = use != Use::lasting;
    if (recent != nullptr) *recent = {object.ptr(), view_.storage, dtype};
  }
  if (extent.begin != start) first = reinterpret_cast<void*>(start);
  operand.kind = Operand::Kind::array;
  operand.to_const = field(description, read_only).ptr() == Py_True;
  operand.element = dtype != nullptr ? element : Element{};
  operand.data = &view_;
}

Range Argument::find_extent(std::uintptr_t start, std::size_t count, std::uint32_t element_size) {
  if (count != 0 && !strides_.empty()) order = order_of(shape_, strides_, element_size);
  if (!has_gaps()) return {start, start + count * element_size};
  Range extent{start, start + element_size};
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::int64_t reach = (shape_[axis] - 1) * strides_[axis];
    (reach < 0 ? extent.begin : extent.end) += static_cast<std::uintptr_t>(reach);
  }
  return extent;
}

Shape Argument::strides() const {
  if (!strides_.empty()) return strides_;
  Shape result(shape().size());
  std::int64_t step = view_of(operand).element.size;
  for (std::size_t axis = result.size(); axis-- != 0; step *= shape()[axis]) result[axis] = step;
  return result;
}

void Argument::check_dense(const Place& place) const {
  if (!has_gaps()) return;
  place.refuse(fmt::format(
      "is a strided view, of shape ({}) with strides of ({}) bytes, but a pointer carries no strides. Pass a "
      "contiguous copy, or the whole array and the stride.",
      fmt::join(shape_, ", "), fmt::join(strides_, ", ")));
}

Arguments::Arguments(Call& call, Core& core, std::string_view task, std::size_t most)
    : call_(call), core_(core), task_(task) {
  all_.reserve(most);
}

Arguments::Arguments(Call& call, Core& core, std::string_view task, const nb::tuple& reads,
                     const nb::tuple& writes, const nb::tuple& also_written)
    : Arguments(call, core, task, reads.size() + writes.size() + also_written.size()) {
  declare(reads, Via::Kind::reads);
  declare(writes, Via::Kind::writes);
  declare(also_written, Via::Kind::writes);
}

Argument& Arguments::add(nb::handle object, Via via, Argument::Use use) {
  Argument& argument = all_.emplace_back();
  const bool recorded = call_.scope().recording != nullptr;
  argument.read(call_, core_, object, {task_, via}, recorded ? Argument::Use::lasting : use);
  operands.push_back(argument.operand);
  return argument;
}

void Arguments::declare(nb::handle arrays, Via::Kind kind) {
  std::uint16_t index = 0;
  for (const nb::handle object : nb::borrow<nb::tuple>(arrays)) {
    const Place place{task_, {kind, index++}};
    // A Param stays one, so that a task's function sees the value that it had when the task was submitted.
    Argument& argument = all_.emplace_back();
    const bool lasting = call_.scope().recording != nullptr || Py_TYPE(object.ptr()) == Param::type;
    argument.read(call_, core_, object, place, lasting ? Argument::Use::lasting : Argument::Use::pointer);
    operands.push_back(argument.operand);
    if (argument.kind == Argument::Kind::on_host)
      place.refuse(
          "is in ordinary host memory, which is not ordered. Keep it in ab.pinned memory, and use its "
          "numpy() view.");
    if (argument.kind == Argument::Kind::value) place.refuse("is not an array. List the arrays themselves.");
  }
}

nb::tuple declared(nb::handle given) {
  if (!given || given.is_none()) return {};
  if (PyTuple_Check(given.ptr()) || PyList_Check(given.ptr())) return nb::tuple(given);
  return nb::tuple(as_declared(given));
}

Core* core_among(nb::handle objects) {
  for (const nb::handle object : nb::borrow<nb::tuple>(objects)) {
    if (Py_TYPE(object.ptr()) == Array::type) return &nb::inst_ptr<Array>(object)->core();
    if (Py_TYPE(object.ptr()) == ArrayPart::type) {
      if (Core* core = core_among(nb::make_tuple(nb::inst_ptr<ArrayPart>(object)->whole))) return core;
    }
    if (Py_TYPE(object.ptr()) != Param::type) continue;
    if (Core* core = core_among(nb::make_tuple(nb::inst_ptr<Param>(object)->value()))) return core;
  }
  return nullptr;
}

}  // namespace abreast::python
