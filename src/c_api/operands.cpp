#include "c_api/operands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "front/wording.hpp"

namespace abreast::detail::c {
namespace {

// The header's numbers are fixed for good, and the runtime's are not.
constexpr std::array<Element, ABREAST_POINTER + 1> elements_by_type{{
    {},
    element_of<bool>,
    element_of<std::int8_t>,
    element_of<std::int16_t>,
    element_of<std::int32_t>,
    element_of<std::int64_t>,
    element_of<std::uint8_t>,
    element_of<std::uint16_t>,
    element_of<std::uint32_t>,
    element_of<std::uint64_t>,
    {Scalar::float16, 2},
    {Scalar::bfloat16, 2},
    element_of<float>,
    element_of<double>,
    element_of<std::complex<float>>,
    element_of<std::complex<double>>,
    element_of<void*>,
}};

Element element_for(std::uint32_t type) {
  if (type < elements_by_type.size()) return elements_by_type[type];
  return {Scalar::other, type % ABREAST_STRUCT(1) == 0 ? type / ABREAST_STRUCT(1) : 0};
}

std::size_t natural_alignment(Element element) {
  if (element.scalar == Scalar::other) return 1;
  const bool is_pair = element.scalar == Scalar::complex64 || element.scalar == Scalar::complex128;
  return is_pair ? element.size / 2 : element.size;
}

}  // namespace

View elements_of(const Caller& caller, Core* core, const abreast_operand& operand, std::string_view task,
                 Via via) {
  const auto refusal = [&](std::string_view problem) {
    return ArgumentError(fmt::format("{} {}", operand_name(task, via), problem));
  };
  View view{nullptr, const_cast<void*>(operand.data), operand.count, element_for(operand.type)};
  if (view.element.size == 0)
    throw refusal(fmt::format("has the unknown type {}. Give one such as ABREAST_FLOAT32.", operand.type));
  if (std::ptrdiff_t bytes = 0; __builtin_mul_overflow(view.size, view.element.size, &bytes))
    throw refusal(fmt::format("has {} elements. Was the count negative?", view.size));

  if (operand.where == ABREAST_IN_ARRAY) {
    const auto whole = Arrays::get(operand.array);
    if (operand.offset > whole->size || view.bytes() > whole->size - operand.offset) {
      throw refusal(
          fmt::format("covers {} bytes from byte {} of an array of {}. Check its count and its type.",
                      view.bytes(), operand.offset, whole->size));
    }
    view.storage = whole->storage;
    view.data = static_cast<std::byte*>(whole->data) + operand.offset;
  } else if (operand.where != ABREAST_ON_HOST && operand.where != ABREAST_BORROWED) {
    throw refusal("does not say where it is. Give ABREAST_ON_HOST, ABREAST_IN_ARRAY or ABREAST_BORROWED.");
  } else if (view.data == nullptr && view.size != 0) {
    throw refusal("has elements, but its data is a null pointer.");
  }
  if (operand.where == ABREAST_ON_HOST) return view;

  if (const std::size_t alignment = natural_alignment(view.element);
      (reinterpret_cast<std::uintptr_t>(view.data) & (alignment - 1)) != 0)
    throw refusal(fmt::format("is not aligned. Start it at a multiple of {} bytes.", alignment));
  if (operand.where == ABREAST_BORROWED) {
    view = borrow(core != nullptr ? *core : caller.core(), view, nullptr, task, via);
    view.storage->stream = stream_numbered(reinterpret_cast<std::uintptr_t>(operand.stream));
  }
  return view;
}

View device_elements_of(const Caller& caller, Core* core, const abreast_operand& operand,
                        std::string_view task, Via via) {
  if (operand.where != ABREAST_ON_HOST) return elements_of(caller, core, operand, task, via);
  throw ArgumentError(operand_name(task, via) +
                      " is on the host. Give an array, or another library's memory.");
}

LaunchOperands::LaunchOperands(const Caller& caller, Core& core, std::string_view task,
                               const abreast_operand* arguments, std::size_t count,
                               const abreast_launch_options& options) {
  if (std::max({count, options.read_count, options.write_count}) > UINT16_MAX)
    throw ArgumentError(
        fmt::format("{}: a launch takes at most {} operands of each kind.", task, UINT16_MAX));
  // Operands point at the views, which must not move.
  views_.reserve(count + options.read_count + options.write_count);
  const auto add = [&](const abreast_operand* given, std::size_t size, Via::Kind kind,
                       std::string_view name) {
    if (given == nullptr && size != 0) throw_null(name);
    for (std::size_t index = 0; index < size; ++index) {
      const Via via{kind, static_cast<std::uint16_t>(index)};
      const auto read = kind == Via::Kind::argument ? elements_of : device_elements_of;
      const View& view = views_.emplace_back(read(caller, &core, given[index], task, via));
      if (!view.storage && view.size != 1) {
        throw ArgumentError(fmt::format("{} is {} values on the host. Pass one, or copy them to an array.",
                                        operand_name(task, via), view.size));
      }
      operands_.push_back(view.storage ? as_operand(view)
                                       : Operand{.element = view.element, .data = view.data});
      operands_.back().only_read = given[index].only_read != 0;
    }
  };
  add(arguments, count, Via::Kind::argument, "arguments");
  add(options.reads, options.read_count, Via::Kind::reads, "reads");
  add(options.writes, options.write_count, Via::Kind::writes, "writes");
}

}  // namespace abreast::detail::c
