#include "halo/packer.hpp"

#include <algorithm>
#include <bit>

#include "front/storage.hpp"
#include "generated/halo_kernels.hpp"

namespace abreast::detail::halo {
namespace {

std::int64_t to_signed(std::size_t number) { return static_cast<std::int64_t>(number); }

Box bytes_of(const GridBox& box, const std::vector<std::int64_t>& shape, std::size_t node_bytes) {
  std::array<Axis, 3> axes{};
  std::int64_t stride = to_signed(node_bytes);
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis])
    axes.at(axis) = {shape[axis], stride, box.first[axis], box.last[axis]};
  return box_around(std::span(axes).first(shape.size()), node_bytes);
}

// A Param's later arrays may be aligned only as their elements are.
std::size_t alignment_of(const Column& column) {
  return column.array.kind == Operand::Kind::param ? column.now.element.size | 8
                                                   : reinterpret_cast<std::uintptr_t>(column.now.data) | 16;
}

}  // namespace

Bytes shareable_bytes(Core& core, std::size_t bytes) {
  if (bytes == 0) return Handles::runtime(core).empty<std::byte>(0);
  this_thread_scope().will_block();
  Buffer memory = core.naming_faults([&] { return core.device().allocate_shareable(bytes); });
  void* const data = memory.get();
  return Bytes(
      {std::make_shared<Storage>(core, range_at(data, bytes), Memory::device, std::move(memory), true), data,
       bytes, element_of<std::byte>});
}

DeviceSide::DeviceSide(const Runtime& runtime, const HaloLists& lists, std::vector<std::int64_t> of_a_grid,
                       std::vector<GridBox> around)
    : Side(lists), shape(std::move(of_a_grid)), boxes(std::move(around)) {
  if (!is_one_run) its_nodes = runtime.array(nodes);
  if (!shape.empty() || nodes.empty()) return;
  shape = {distinct.back() + 1};
  for (const Stretch& each : stretches) boxes.push_back({{to_signed(each.first)}, {to_signed(each.last)}});
}

std::vector<Message> DeviceSide::messages_in(const Bytes& buffer, std::size_t stride) const {
  std::vector<Message> messages;
  messages.reserve(neighbours.size());
  for (const auto& [peer, part] : neighbours)
    messages.push_back({peer, {buffer.data() + part.first * stride, (part.last - part.first) * stride}});
  return messages;
}

std::vector<Message> DeviceSide::messages_in(const Column& column) const {
  std::vector<Message> messages;
  messages.reserve(neighbours.size());
  for (const auto& [peer, part] : neighbours)
    messages.push_back(
        {peer,
         {static_cast<std::byte*>(column.now.data) + nodes[part.first] * to_signed(column.node_bytes),
          (part.last - part.first) * column.node_bytes}});
  return messages;
}

DeviceSide::Boxes DeviceSide::boxes_in(const Column& column) const {
  Boxes all;
  for (const GridBox& box : boxes) all.push_back(bytes_of(box, shape, column.node_bytes));
  return all;
}

Packer::Packer(const Runtime& runtime, const Side& owned, bool leads)
    : runtime_(runtime),
      leads_(leads),
      distinct_(runtime.array(owned.distinct)),
      starts_(runtime.array(owned.starts)),
      places_(runtime.array(owned.places)),
      pack_(runtime.kernel(halo_kernels, "pack")),
      unpack_(runtime.kernel(halo_kernels, "unpack")),
      add_(runtime.kernel(halo_kernels, "add")) {}

Task Packer::pack(const Bytes& buffer, const Column& column, const DeviceSide* side) const {
  return move({pack_, "halo pack", false}, buffer, column, side);
}

Task Packer::unpack(const Column& column, const Bytes& buffer, const DeviceSide* side) const {
  return move({unpack_, "halo unpack", true}, buffer, column, side);
}

Task Packer::move(Use use, const Bytes& buffer, const Column& column, const DeviceSide* side) const {
  const bool is_one_run = side == nullptr || side->is_one_run;
  const std::size_t start =
      side != nullptr && is_one_run ? side->stretches.front().first * column.node_bytes : 0;
  const std::size_t bytes = buffer.size() / column.stride * column.node_bytes;
  // Nodes that lie together at both ends move as one stretch, in wider words.
  const bool is_flat = is_one_run && column.stride == column.node_bytes;
  const std::size_t word = std::size_t{1} << std::countr_zero(
                               alignment_of(column) | start |
                               (is_flat ? bytes : column.node_bytes | column.stride | column.offset));
  const std::array<std::size_t, 6> numbers{start / word,
                                           bytes / word,
                                           is_flat ? 1 : column.node_bytes / word,
                                           is_flat ? 1 : column.stride / word,
                                           column.offset / word,
                                           word};
  std::array<Operand, 7> arguments{is_one_run ? operand_of(nullptr) : operand_of(side->its_nodes)};
  std::ranges::transform(numbers, arguments.begin() + 1, operand_of<std::size_t>);
  return launch(use, bytes / word, buffer, column, side, arguments);
}

Task Packer::add(const Column& column, const Bytes& buffer, const DeviceSide& owned, Element word) const {
  const std::size_t width = column.node_bytes / word.size;
  const std::size_t words = distinct_.size() * width;
  const std::size_t stride = column.stride / word.size;
  const std::size_t offset = column.offset / word.size;
  const bool is_real = word.scalar == Scalar::float32 || word.scalar == Scalar::float64;
  return launch({add_, "halo add", true}, words, buffer, column, &owned,
                std::array{operand_of(distinct_), operand_of(starts_), operand_of(places_), operand_of(words),
                           operand_of(width), operand_of(stride), operand_of(offset), operand_of(word.size),
                           operand_of(is_real)});
}

// Every kernel takes the array and the buffer first. It declares only the parts of them that it uses.
Task Packer::launch(Use use, std::size_t words, const Bytes& buffer, const Column& column,
                    const DeviceSide* side, Operands other_arguments) const {
  constexpr std::size_t block = 256;
  const Box nothing{};
  const std::int64_t nodes = to_signed(buffer.size() / column.stride);
  Box own = box_around(std::array{Axis{nodes, to_signed(column.stride), 0, nodes}}, column.node_bytes);
  own.range = {own.range.begin + column.offset, own.range.end + column.offset};
  const DeviceSide::Boxes used =
      side != nullptr ? side->boxes_in(column) : DeviceSide::Boxes{Box{{0, column.now.bytes()}}};

  boost::container::small_vector<Operand, 32> operands{
      part_of(column.array, nothing),
      column.stride == column.node_bytes ? operand_of(buffer) : part_of(operand_of(buffer), own)};
  operands.insert(operands.end(), other_arguments.begin(), other_arguments.end());
  const std::size_t arguments = operands.size();
  for (const Box& box : used) operands.push_back(part_of(column.array, box));
  const LaunchCall call{
      .kernel = use.kernel,
      .grid = std::min((words + block - 1) / block, std::size_t{4} * runtime_.device_info().sms),
      .block = block,
      .arguments = arguments,
      .reads = use.writes_the_array ? 0 : used.size(),
      .leads = leads_};
  return submit(Handles::core(runtime_), call, use.name, {operands.data(), operands.size()});
}

}  // namespace abreast::detail::halo
