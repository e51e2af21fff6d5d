#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "front/handles.hpp"
#include "program/boxes.hpp"  // for operands that are parts

namespace abreast::detail {

/// Its operands are the arguments, then the reads, then the writes.
struct LaunchCall {
  Kernel kernel;
  Dim3 grid;
  Dim3 block;
  std::size_t shared_bytes = 0;
  bool cooperative = false;
  std::size_t arguments = 0;
  std::size_t reads = 0;
  std::optional<Stream> stream{};  // another library's, which the launch is ordered with
  std::shared_ptr<const void> stream_owner{};
  bool leads = false;  // see Node
};

/// A launch whose arguments another library has packed. Its operands are the reads, the writes, and in a plan
/// the random seed, if the arguments have one.
struct PackedCall {
  LaunchCall shape;
  std::vector<std::byte> arguments;
  std::optional<std::size_t> seed_offset{};
  std::vector<Range> undeclared{};
};

/// A host task or a stream callback. Its operands are the reads, then the writes.
struct BodyCall {
  std::shared_ptr<const Body> body;
  std::size_t reads = 0;
  bool is_callback = false;
  bool whole_gpu = false;
  bool default_stream = true;
  Queue queue{};
  std::shared_ptr<const decltype(HostTaskOptions::if_skipped)> if_skipped{};
  std::shared_ptr<Graph> captured{};
};

/// A graph from Device::capture_collective. Its operands are the reads, then the writes.
struct CollectiveCall {
  std::shared_ptr<Graph> graph;
  std::shared_ptr<const Witness> witness;
  std::size_t reads = 0;
};

/// Its operands are the destination and the source. With no source, it writes zeros.
struct CopyCall {};

/// Does nothing, after every task that uses its operands.
struct JoinCall {};

/// Makes later tasks on its operands follow a callback. In a plan, where that has no id, they follow
/// everything.
struct ResultCall {
  static constexpr std::string_view name = "a callback's result";
  TaskId callback = 0;
};

/// What a user asked for, but for the operands. A plan keeps it, to make it again with other Params.
using TaskCall =
    std::variant<LaunchCall, PackedCall, BodyCall, CollectiveCall, CopyCall, JoinCall, ResultCall>;
using Operands = std::span<const Operand>;

/// The one way in, for every language. It checks the call, and then records it, adds it to another library's
/// capture, or gives it to the engine. Throws ArgumentError.
Task submit(Core& core, const TaskCall& call, std::string_view name, Operands operands);

/// The same, and it first finds the memory that the arguments point into without declaring it.
Task submit_packed(PackedCall&& given, std::string_view name, Operands declared);

/// Inside a host task, a copy or a fill of the task's own data is made at once.
Task submit_copy(Operands operands, std::string_view name);

/// Throws ArgumentError unless a copy's two ends hold the same type.
void check_elements(Element to, Element from);

/// Calls a recorded callback's function now, and keeps what it queues, where the device has streams.
void capture(Core& core, BodyCall& call, std::string_view name, Operands operands);

/// `given`, else the queue's runtime, else the arrays', else that of the plan being recorded, else the
/// default.
Core& choose_core(Core* given, Operands operands = {}, const Queue& queue = {});

/// The largest of the block sizes that keep the most threads resident, as cuOccupancyMaxPotentialBlockSize
/// chooses.
std::uint32_t fullest_block(const LoadedKernel& kernel, std::size_t shared_bytes);

/// In a recording, each run of the plan is refused unless the Param is an array of its present type and size.
void fix_size(const ParamState& param, std::string_view task);

/// For work that keeps state on the host. Throws StateError while another library captures a graph.
void refuse_in_capture(Core& core, std::string_view what);

}  // namespace abreast::detail
