#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "bindings/array.hpp"
#include "front/calls.hpp"

namespace abreast::python {

struct Param;

/// `ab.read(x)`.
struct ReadOnly {
  nb::object wrapped;
  static inline PyTypeObject* type = nullptr;
};

/// `ab.part(x, index)`.
struct ArrayPart {
  nb::object whole;
  nb::object index;
  static constexpr std::string_view misplaced =
      "is from ab.part, which is only for a launch's arguments, reads and writes. Pass the array, or a "
      "slice.";
  static inline PyTypeObject* type = nullptr;
};

/// Where an argument stands, for messages.
struct Place {
  std::string_view task;
  Via via{};

  std::string name() const;
  [[noreturn]] void refuse(std::string_view problem) const;
};

/// A Python object as an Operand, with what that points at. It stays where it was made.
class Argument {
 public:
  Argument() {}  // NOLINT(modernize-use-equals-default): that would clear all its bytes first

  enum class Kind : std::uint8_t { value, null, array, param, on_host };

  /// What another library's array is borrowed for.
  enum class Use : std::uint8_t {
    pointer,  // an argument whose shape does not matter
    argument,
    as_array,  // which the caller may take over
    lasting,   // it follows the streams that are current at each later use
  };

  /// A Param gives its present value, unless `use` is lasting.
  void read(Call& call, Core& core, nb::handle object, const Place& place, Use use);

  bool is_c_contiguous() const { return order == 'C'; }
  bool has_gaps() const { return order == 'A'; }
  const Shape& shape() const { return ours_ != nullptr ? ours_->shape : shape_; }

  /// In bytes.
  Shape strides() const;

  /// Refuses an array whose elements are not side by side, as a bare pointer needs.
  void check_dense(const Place& place) const;

  Kind kind = Kind::value;
  char order = 'C';              // or 'F'; 'P' for another dense one; 'A' with gaps or reversed
  const DType* dtype = nullptr;  // null for a Python number, and for a bare block of memory
  Operand operand;
  void* first = nullptr;  // where a reversed array's first element is, which is not where its bytes begin
  Param* param = nullptr;

 private:
  template <class Number>
  void set_number(Number number);
  void read_part(Call& call, Core& core, const ArrayPart& part, const Place& place, Use use);
  void read_integer(nb::handle object, const Place& place);
  void read_buffer(nb::handle object, const DType& type);
  void read_other(Call& call, Core& core, nb::handle object, const Place& place, Use use);
  bool read_cupy_directly(Call& call, Core& core, nb::handle object, const Place& place);
  void read_foreign(Call& call, Core& core, nb::handle object, nb::handle description, const Place& place,
                    Use use);
  Range find_extent(std::uintptr_t address, std::size_t count, std::uint32_t element_size);

  const Array* ours_ = nullptr;
  nb::object held_;
  View view_;
  Shape shape_;
  Shape strides_;
  std::optional<Box> part_;
  alignas(16) std::array<std::byte, 16> bytes_;
};

/// A call's arguments, then its reads, then its writes.
class Arguments {
 public:
  Arguments(Call& call, Core& core, std::string_view task, std::size_t most);

  /// For a task with no arguments.
  Arguments(Call& call, Core& core, std::string_view task, const nb::tuple& reads, const nb::tuple& writes,
            const nb::tuple& also_written);

  Argument& add(nb::handle object, Via via, Argument::Use use);

  /// Adds a tuple of arrays. Refuses anything else.
  void declare(nb::handle arrays, Via::Kind kind);

  Operands all() const { return {operands.data(), operands.size()}; }

  boost::container::small_vector<Operand, 16> operands;

 private:
  Call& call_;
  Core& core_;
  std::string_view task_;
  boost::container::small_vector<Argument, 4> all_;
};

/// `reads` or `writes` as a tuple: they may be one array, or any iterable.
nb::tuple declared(nb::handle given);

/// The runtime of the first of our arrays among these, or null.
Core* core_among(nb::handle objects);

}  // namespace abreast::python
