// Numba compiles a kernel for each set of argument types, and spreads an array over several parameters.

#include <algorithm>

#include "bindings/kernel.hpp"
#include "bindings/param.hpp"
#include "front/wording.hpp"

namespace abreast::python {
namespace {

std::size_t count_leaves(nb::handle object) {
  if (!PyTuple_CheckExact(object.ptr())) return 1;
  std::size_t count = 0;
  for (const nb::handle item : nb::borrow<nb::tuple>(object)) count += count_leaves(item);
  return count;
}

bool is_complex_number(Element element) {
  return element.scalar == Scalar::complex64 || element.scalar == Scalar::complex128;
}

std::int64_t alignment_of(const DType& type) {
  if (type.element.scalar == Scalar::other) return nb::cast<std::int64_t>(type.numpy.attr("alignment"));
  return type.element.size / (is_complex_number(type.element) ? 2 : 1);
}

class Spread {
 public:
  Spread(Call& call, Kernel& kernel, std::string_view name, nb::handle given, const Keywords& keywords)
      : call_(call),
        kernel_(kernel),
        name_(name),
        arguments_(call, *kernel.core, name,
                   2 * count_leaves(given) + keywords.reads.size() + keywords.writes.size()) {}

  void add(nb::handle object, std::uint16_t index) {
    if (PyTuple_Check(object.ptr()) && !PyTuple_CheckExact(object.ptr())) {
      detour = detour.value_or(Detour::through_numba);  // a named tuple
      return;
    }
    if (PyTuple_CheckExact(object.ptr())) {
      key += '(';
      for (const nb::handle item : nb::borrow<nb::tuple>(object)) add(item, index);
      key += ')';
      return;
    }
    const Via via{Via::Kind::argument, index};
    const Argument& argument = arguments_.add(object, via, Argument::Use::argument);
    // A Param's present value gives the types and sizes.
    const Argument& value = argument.kind == Argument::Kind::param
                                ? arguments_.add(argument.param->value(), via, Argument::Use::argument)
                                : argument;
    Operand operand = argument.operand;
    operand.only_read = operand.only_read || std::ranges::count(kernel_.numba_reads, index) != 0;

    if (value.kind == Argument::Kind::on_host) {
      detour = Detour::on_host;
    } else if (value.kind == Argument::Kind::array && value.dtype != nullptr) {
      if (argument.kind == Argument::Kind::param) argument.param->layout_is_fixed = true;
      add_array(value, operand, via);
    } else if (value.kind == Argument::Kind::value) {
      add_number(value, operand);
    } else {
      Place{name_, via}.refuse("has no type that Numba can take. Pass a number or an array.");
    }
  }

  // For NumbaKernel.specialise, in the order of `key`.
  nb::list leaves() const {
    nb::list all;
    for (const Argument* leaf : leaves_) {
      const nb::object type =
          leaf->dtype != nullptr ? leaf->dtype->numpy : nb::str(element_name(leaf->operand.element).c_str());
      const bool is_array = leaf->kind == Argument::Kind::array;
      const char order = order_of(*leaf);
      all.append(
          nb::make_tuple(type, is_array ? nb::cast(leaf->shape().size()) : nb::none(), nb::str(&order, 1)));
    }
    return all;
  }

  Task submit(const abreast::Kernel& loaded, const Launcher& launcher, const Keywords& keywords) {
    const std::size_t parameters = operands_.size();
    const auto declare = [&](nb::handle arrays, Via::Kind kind, const std::vector<Operand>& reversed) {
      arguments_.operands.clear();
      arguments_.declare(arrays, kind);
      operands_.insert(operands_.end(), arguments_.operands.begin(), arguments_.operands.end());
      operands_.insert(operands_.end(), reversed.begin(), reversed.end());
    };
    declare(keywords.reads, Via::Kind::reads, reversed_reads_);
    const std::size_t reads = operands_.size() - parameters;
    declare(keywords.writes, Via::Kind::writes, reversed_writes_);
    // Only now have the integers stopped moving.
    auto integer = integers_.begin();
    for (Operand& operand : operands_) {
      if (operand.kind == Operand::Kind::value && operand.data == nullptr) operand.data = &*integer++;
    }
    return submit_launch(call_, loaded, launcher, keywords, {operands_.data(), operands_.size()}, parameters,
                         reads);
  }

  std::string key;
  std::optional<Detour> detour;

 private:
  static char order_of(const Argument& array) { return array.order == 'P' ? 'A' : array.order; }

  void add_integer(std::int64_t value) {
    integers_.push_back(value);
    operands_.push_back({.element = element_of<std::int64_t>});
  }

  void add_to_key(char tag, const Argument& leaf) {
    const auto type = leaf.dtype != nullptr ? reinterpret_cast<std::uintptr_t>(leaf.dtype)
                                            : static_cast<std::uintptr_t>(leaf.operand.element.scalar);
    key += tag;
    key.append(reinterpret_cast<const char*>(&type), sizeof type);
    leaves_.push_back(&leaf);
  }

  void add_array(const Argument& array, const Operand& operand, Via via) {
    if (array.operand.to_const && !operand.only_read)
      Place{name_, via}.refuse("is read-only. Wrap it in ab.read if the kernel only reads it.");
    add_to_key(order_of(array), array);
    key += static_cast<char>(array.shape().size());
    kernel_.takes_memrefs ? add_memref(array, operand) : add_numba_array(array, operand);
  }

  // Two null pointers, the size, the element's size, the data, the shape, and the strides in bytes.
  void add_numba_array(const Argument& array, const Operand& operand) {
    add_integer(0);
    add_integer(0);
    add_integer(static_cast<std::int64_t>(count_of(array.shape())));
    add_integer(array.dtype->element.size);
    add_data(array, operand);
    for (const std::int64_t size : array.shape()) add_integer(size);
    for (const std::int64_t stride : array.strides()) add_integer(stride);
  }

  // The data twice, an offset, the shape, and the strides in elements.
  void add_memref(const Argument& array, const Operand& operand) {
    const std::int64_t element_size = std::max(1U, array.dtype->element.size);
    const auto first =
        reinterpret_cast<std::int64_t>(array.first != nullptr ? array.first : view_of(array.operand).data);
    bool aligned = first % alignment_of(*array.dtype) == 0;
    operand.kind == Operand::Kind::param ? operands_.push_back(operand) : add_integer(first);
    add_data(array, operand);
    add_integer(0);
    for (const std::int64_t size : array.shape()) add_integer(size);
    for (const std::int64_t stride : array.strides()) {
      aligned = aligned && stride % element_size == 0;
      add_integer(stride / element_size);
    }
    if (!aligned) detour = detour.value_or(Detour::through_numba);
  }

  void add_data(const Argument& array, const Operand& operand) {
    if (array.first == nullptr) return operands_.push_back(operand);
    add_integer(reinterpret_cast<std::int64_t>(array.first));
    (operand.only_read ? reversed_reads_ : reversed_writes_).push_back(operand);
  }

  void add_number(const Argument& number, Operand operand) {
    add_to_key('n', number);
    const Element element = number.operand.element;
    const bool is_complex = is_complex_number(element);
    const bool is_half = element.scalar == Scalar::float16;
    if (element.scalar == Scalar::other ||
        (operand.kind == Operand::Kind::param && (is_complex || is_half))) {
      detour = detour.value_or(Detour::through_numba);
    } else if (is_complex && !kernel_.takes_memrefs) {
      operand.element = element.scalar == Scalar::complex64 ? element_of<float> : element_of<double>;
      operands_.push_back(operand);
      operand.data = static_cast<const std::byte*>(operand.data) + operand.element.size;
    } else if (is_half) {
      operand.element = element_of<std::uint16_t>;
    }
    operands_.push_back(operand);
  }

  Call& call_;
  Kernel& kernel_;
  std::string_view name_;
  Arguments arguments_;
  boost::container::small_vector<const Argument*, 8> leaves_;
  boost::container::small_vector<Operand, 48> operands_;
  boost::container::small_vector<std::int64_t, 48> integers_;
  std::vector<Operand> reversed_reads_;
  std::vector<Operand> reversed_writes_;
};

}  // namespace

std::variant<Task, Detour> launch_numba(Call& call, Kernel& kernel, const Launcher& launcher,
                                        nb::handle arguments, const Keywords& keywords) {
  Spread spread(call, kernel, keywords.name.empty() ? kernel.name : keywords.name, arguments, keywords);
  std::uint16_t index = 0;
  for (const nb::handle argument : nb::borrow<nb::tuple>(arguments)) spread.add(argument, index++);
  if (spread.detour) return *spread.detour;

  auto found = kernel.by_types.find(spread.key);
  if (found == kernel.by_types.end()) {
    const nb::object compiled =
        call_user(kernel.numba.attr("specialise"), nb::make_tuple(arguments, spread.leaves()));
    found =
        kernel.by_types
            .try_emplace(spread.key, compiled.is_none() ? std::nullopt : nb::cast<Kernel&>(compiled).loaded)
            .first;
  }
  const std::optional<abreast::Kernel> loaded = found->second;
  if (!loaded) return Detour::through_numba;
  return spread.submit(*loaded, launcher, keywords);
}

}  // namespace abreast::python
