#pragma once

// Moves nodes' values between arrays and the buffers that messages use.

#include "front/calls.hpp"
#include "halo/lists.hpp"

namespace abreast::detail::halo {

using Bytes = Array<std::byte>;

inline Bytes bytes_in(const View& x) { return Bytes(reinterpret(x, element_of<std::byte>, 1)); }

/// Memory on the device that MPI and NCCL can share with other processes.
Bytes shareable_bytes(Core& core, std::size_t bytes);

inline Operand part_of(Operand array, const Box& part) {
  array.part = &part;
  return array;
}

/// One field's place in a buffer. There each node has `stride` bytes, of which the field's start at `offset`.
struct Column {
  Operand array;  // perhaps a Param
  View now;
  std::size_t node_bytes = 0;
  std::size_t offset = 0;
  std::size_t stride = 0;
};

/// The nodes that are sent, or those that are received, with what kernels need to find them.
struct DeviceSide : Side {
  /// A grid gives the shape of its arrays, and boxes that cover the nodes. Else they lie along one axis.
  DeviceSide(const Runtime& runtime, const HaloLists& lists, std::vector<std::int64_t> shape = {},
             std::vector<GridBox> boxes = {});

  std::vector<Message> messages_in(const Bytes& buffer, std::size_t stride) const;

  /// For a side with a run for each neighbour.
  std::vector<Message> messages_in(const Column& column) const;

  /// The parts of the array that hold the nodes.
  using Boxes = boost::container::small_vector<Box, max_stretches>;
  Boxes boxes_in(const Column& column) const;

  std::vector<std::int64_t> shape;
  std::vector<GridBox> boxes;
  Array<std::int64_t> its_nodes;  // empty where they are one run
};

class Packer {
 public:
  /// `owned` are the nodes that `add` adds to. With `leads`, a plan keeps its launches in one graph with the
  /// work around them.
  Packer(const Runtime& runtime, const Side& owned, bool leads);

  /// With no side, they take all of the array's nodes.
  Task pack(const Bytes& buffer, const Column& column, const DeviceSide* side) const;
  Task unpack(const Column& column, const Bytes& buffer, const DeviceSide* side) const;

  Task add(const Column& column, const Bytes& buffer, const DeviceSide& owned, Element word) const;

 private:
  struct Use {
    const Kernel& kernel;
    const char* name;
    bool writes_the_array;
  };

  Task move(Use use, const Bytes& buffer, const Column& column, const DeviceSide* side) const;
  Task launch(Use use, std::size_t words, const Bytes& buffer, const Column& column, const DeviceSide* side,
              Operands other_arguments) const;

  Runtime runtime_;
  bool leads_;
  Array<std::int64_t> distinct_;
  Array<std::int64_t> starts_;
  Array<std::int64_t> places_;
  Kernel pack_;
  Kernel unpack_;
  Kernel add_;
};

}  // namespace abreast::detail::halo
