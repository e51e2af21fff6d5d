// Checks a call's operands, and puts them in its request.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "front/numbers.hpp"
#include "front/requests.hpp"
#include "front/storage.hpp"
#include "front/wording.hpp"
#include "program/boxes.hpp"

namespace abreast::detail {
namespace {

// The host may spell a vector, a half or a complex number with a struct of its own, but not a plain number.
bool is_plain(Element element) {
  return (is_integer(element.scalar) || is_real(element.scalar)) && element.size == size_of(element.scalar);
}

bool points_at(Element pointee, Element given) {
  if (pointee.size == 0 || given.size == 0) return true;
  if (pointee.scalar == Scalar::other) return pointee.size == given.size;
  if (pointee.scalar == given.scalar) return pointee.size % given.size == 0;
  if (pointee.size != given.size || is_plain(pointee)) return false;
  const bool address_as_integer = pointee.scalar == Scalar::pointer && is_integer(given.scalar);
  return address_as_integer || !is_plain(given);
}

// float4 is loaded 16 bytes at a time, and float3 one number at a time.
std::uintptr_t alignment_of(Element pointee) {
  const std::uint32_t scalar_size = size_of(pointee.scalar);
  if (scalar_size == 0) return 1;
  return std::has_single_bit(pointee.size) ? std::min(pointee.size, 16U) : scalar_size;
}

std::string with_article(const std::string& noun) {
  return (noun.starts_with('i') || noun.starts_with('8') ? "an " : "a ") + noun;
}

std::string what_is(const Operand& operand) {
  const std::string element = element_name(operand.element);
  if (operand.kind == Operand::Kind::array)
    return operand.element.size == 0 ? "an array" : with_article(element) + " array";
  if (operand.kind == Operand::Kind::address)
    return operand.element.size == 0 ? "a pointer" : "a pointer to " + element;
  return is_number(operand.element) ? fmt::format("the {} {}", element, number_text(operand))
                                    : with_article(element);
}

// One argument on its way into a request.
struct Slot {
  Request& request;
  const LoadedKernel& kernel;
  const Parameter& parameter;
  const Operand& operand;
  std::size_t position;
  Via via;

  std::byte* packed() const { return request.arguments.data() + parameter.offset; }

  std::string mismatch() const {
    return fmt::format("{} is {}, but the kernel takes {}.", operand_name(request.shown_name(), via),
                       what_is(operand), parameter.spelling);
  }

  [[noreturn]] void refuse(std::string_view fix) const {
    throw ArgumentError(fmt::format("{} {}", mismatch(), fix));
  }

  [[noreturn]] void refuse_kind() const {
    const Element element = parameter.element;
    if (parameter.kind == Parameter::Kind::number) refuse("Pass a number.");
    if (parameter.kind == Parameter::Kind::word) refuse("Pass an array or an integer.");
    if (parameter.kind != Parameter::Kind::pointer)
      refuse(fmt::format("Pass a value of {} bytes.", parameter.size));
    if (element.size == 0) refuse("Pass an array.");
    const std::string fix = fmt::format("Pass {} array.", with_article(element_name(element)));
    const bool convertible = operand.kind == Operand::Kind::array && element.scalar != Scalar::other &&
                             element.scalar != Scalar::pointer;
    if (convertible) throw WrongElements(mismatch(), fix, element_name(element));
    refuse(fix);
  }

  // The memory at an integer address is ordered as a bare pointer's is.
  bool packs_as_address(bool read_only) const {
    if (!parameter.takes_memory() || kernel.own_signature) return false;
    const void* address = address_in(*kernel.core, operand);
    if (address == nullptr) return false;
    const Operand pointer{.kind = Operand::Kind::address, .only_read = operand.only_read, .data = address};
    Slot{request, kernel, parameter, pointer, position, via}.pack_memory(read_only);
    return true;
  }

  void pack_value(bool read_only) const {
    if (packs_as_address(read_only)) return;
    if (parameter.kind == Parameter::Kind::pointer) refuse_kind();
    if (parameter.kind == Parameter::Kind::untyped ||
        (parameter.takes_any_bits && !operand.literal && operand.element.size == parameter.size))
      return pack_untyped();
    const bool number = is_number(operand.element) || (operand.element.scalar == Scalar::float16 &&
                                                       parameter.element.scalar == Scalar::bfloat16);
    const bool verbatim = parameter.kind == Parameter::Kind::structure
                              ? !number && operand.element.size == parameter.size &&
                                    (!operand.literal || converts(operand.element, parameter))
                              : operand.element == parameter.element;
    if (verbatim) {
      std::memcpy(packed(), operand.data, parameter.size);
      return;
    }
    if (!converts(operand.element, parameter)) refuse_kind();
    const Conversion result = convert_number(operand, parameter, packed());
    if (result == Conversion::loses_fraction) refuse("Pass an integer.");
    if (result == Conversion::out_of_range) refuse("It does not fit: widen the parameter's type.");
  }

  // 2 and 2.0 have different bytes, and nothing shows which the kernel means.
  void pack_untyped() const {
    if (operand.literal) refuse("Give it its type, as in np.int32(2) or np.float32(2).");
    if (operand.element.size != parameter.size) refuse_kind();
    std::memcpy(packed(), operand.data, parameter.size);
    request.barrier =
        request.barrier || (operand.element.scalar == Scalar::other && parameter.size >= sizeof(void*));
  }

  void pack_memory(bool read_only) const {
    if (!parameter.takes_memory()) refuse_kind();
    const void* address = operand.kind == Operand::Kind::array ? view_of(operand).data : operand.data;
    const bool writes = !(parameter.read_only || read_only || operand.only_read);
    if (parameter.kind == Parameter::Kind::pointer) {
      if (parameter.element != operand.element) check_pointee(address);
    }
    if (operand.to_const && writes &&
        (parameter.kind == Parameter::Kind::pointer || operand.kind == Operand::Kind::array)) {
      refuse(fmt::format("It {}: wrap it in abreast::read if it is only read.",
                         operand.kind == Operand::Kind::array ? "is read-only" : "points to const"));
    }
    std::memcpy(packed(), static_cast<const void*>(&address), sizeof address);
    add_access(request, *kernel.core, operand, position, writes && !operand.to_const, via);
    if (parameter.use != Use::none) follow_effects(read_only || operand.only_read);
  }

  // The user's word counts for more than a doubt, but not for more than a write.
  void follow_effects(bool is_said_to_be_read) const {
    if (request.accesses.empty() || request.accesses.back().operand != static_cast<std::int32_t>(position))
      return;
    const bool writes =
        parameter.use == Use::written || (parameter.use == Use::maybe_written && !is_said_to_be_read);
    request.accesses.back().writes = writes;
    if (!writes || !is_said_to_be_read || kernel.said_it_writes.exchange(true)) return;
    this_thread_scope().warn(fmt::format(
        "{} is marked as only read, but the kernel writes there. It counts as written. Remove the mark.",
        operand_name(request.shown_name(), via)));
  }

  void check_pointee(const void* address) const {
    if (!points_at(parameter.element, operand.element)) refuse_kind();
    const std::uintptr_t alignment = alignment_of(parameter.element);
    if (reinterpret_cast<std::uintptr_t>(address) % alignment != 0) {
      refuse(fmt::format("Start it at a multiple of {} bytes.", alignment));
    }
  }
};

[[noreturn]] void refuse_count(const LoadedKernel& kernel, std::size_t given) {
  std::vector<std::string_view> types;
  types.reserve(kernel.device->description.signature.parameters.size());
  for (const Parameter& parameter : kernel.device->description.signature.parameters)
    types.push_back(parameter.spelling);
  throw ArgumentError(fmt::format("{}: takes {} argument{} ({}), but was given {}.", kernel.device->name(),
                                  types.size(), types.size() == 1 ? "" : "s", fmt::join(types, ", "), given));
}

Range allocation_of(Request& request, Core& core, const void* address, Via via) {
  const auto allocation = core.device().allocation_at(address);
  if (!allocation) {
    throw ArgumentError(
        fmt::format("{} points to memory that {} cannot reach. Upload host data with abreast::array, or "
                    "keep it in abreast::pinned memory.",
                    operand_name(request.shown_name(), via), core.info().id));
  }
  // Whoever made it has named no stream, which means the legacy default one.
  request.add_stream(nullptr);
  core.device().blocking_streams.store(BlockingStreams::possible, std::memory_order_relaxed);
  return allocation->range;
}

void narrow(Request& request, const Box& part) {
  const Access whole = request.wholes.emplace_back(request.accesses.back());
  const Range range{whole.range.begin + part.range.begin, whole.range.begin + part.range.end};
  request.accesses.back() = {
      .range = range, .writes = whole.writes, .is_part = true, .via = whole.via, .combs = part.combs};
}

}  // namespace

const void* address_in(Core& core, const Operand& operand) {
  constexpr std::uintptr_t least_address = std::uintptr_t{1} << 32;
  if (operand.kind == Operand::Kind::address) return operand.data;
  if (operand.kind != Operand::Kind::value || operand.element.size != sizeof(void*) ||
      !is_integer(operand.element.scalar))
    return nullptr;
  const void* address = nullptr;
  std::memcpy(static_cast<void*>(&address), operand.data, sizeof address);
  return reinterpret_cast<std::uintptr_t>(address) >= least_address && core.device().allocation_at(address)
             ? address
             : nullptr;
}

void add_sharing(const View& array, Request& request) {
  const Storage* storage = array.storage.get();
  if (storage == nullptr) return;
  if (storage->shared.load(std::memory_order_relaxed)) request.current_streams = CurrentStreams::shared;
  if (storage->ours && storage->memory == Memory::device) return;
  request.host_may_touch = true;
  if (storage->taken_over) {
    request.why_not_capturable =
        "It uses an array from asarray, which only abreast orders. Pass the library's own array.";
  }
  if (storage->kept_by_tasks) request.owned.push_back({array.storage, storage->range});
  if (storage->stream) request.add_stream(*storage->stream);
}

void add_access(Request& request, Core& core, const Operand& operand, std::size_t number, bool writes,
                Via via) {
  if (operand.kind == Operand::Kind::array) {
    const View& array = view_of(operand);
    if (writes && operand.to_const)
      throw ArgumentError(operand_name(request.shown_name(), via) +
                          " is read-only, but would be written. Use a copy of it.");
    if (array.storage && &array.storage->core != &core) {
      throw ArgumentError(fmt::format("{} is on {}, but the task runs on {}. Copy it there through the host.",
                                      operand_name(request.shown_name(), via), array.storage->core.info().id,
                                      core.info().id));
    }
    request.accesses.push_back(access_to(array, writes, via));
    add_sharing(array, request);
    if (operand.part != nullptr) narrow(request, *operand.part);
  } else if (const void* address = address_in(core, operand)) {
    request.accesses.push_back(
        {.range = allocation_of(request, core, address, via), .writes = writes, .via = via});
  } else {
    return;
  }
  request.accesses.back().operand = static_cast<std::int32_t>(number);
}

void add_declared(Request& request, Core& core, Operands operands, std::size_t first_number,
                  std::size_t reads) {
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const bool writes = index >= reads;
    const Via via{writes ? Via::Kind::writes : Via::Kind::reads,
                  static_cast<std::uint16_t>(writes ? index - reads : index)};
    add_access(request, core, operands[index], first_number + index, writes, via);
  }
}

void pack_arguments(Request& request, const Kernel& kernel, Operands arguments) {
  const LoadedKernel& loaded = Handles::loaded(kernel);
  const std::vector<bool>& read_only = Handles::reads(kernel);
  const Signature& signature = loaded.signature();
  if (arguments.size() != signature.parameters.size()) refuse_count(loaded, arguments.size());

  const std::vector<std::uint16_t>& numbers = loaded.argument_of_parameter;
  const std::optional<Effects>& effects = loaded.device->description.effects;
  request.barrier = effects && effects->elsewhere != Use::none;
  request.arguments.resize(signature.size);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Via via{Via::Kind::argument, numbers.empty() ? static_cast<std::uint16_t>(index) : numbers[index]};
    const Slot slot{request, loaded, signature.parameters[index], arguments[index], index, via};
    slot.operand.kind == Operand::Kind::value ? slot.pack_value(read_only[index])
                                              : slot.pack_memory(read_only[index]);
    const bool pointer_table = slot.operand.element.scalar == Scalar::pointer;
    request.barrier = request.barrier || slot.parameter.hides_pointers || pointer_table;
  }
}

}  // namespace abreast::detail
