#pragma once

// From calls to the engine's requests. Only the front can include this.

#include "engine/engine.hpp"
#include "front/calls.hpp"

namespace abreast::detail {

/// Each checks a call whose operands are no Params, and fills in its request. They throw ArgumentError.
void build(Core& core, const LaunchCall& call, Operands operands, Request& request);
void build(Core& core, const PackedCall& call, Operands operands, Request& request);
void build(Core& core, const BodyCall& call, Operands operands, Request& request);
void build(Core& core, const CollectiveCall& call, Operands operands, Request& request);
void build(Core& core, CopyCall call, Operands operands, Request& request);
void build(Core& core, JoinCall call, Operands operands, Request& request);
void build(Core& core, ResultCall call, Operands operands, Request& request);

/// Checks arguments against a kernel's signature, packs them, and adds the memory that they reach. Sets
/// `barrier` if one may lead to more.
void pack_arguments(Request& request, const Kernel& kernel, Operands arguments);

/// Adds the memory behind an array or an address; anything else adds nothing. `number` is the operand's place
/// in the call. Throws ArgumentError where the runtime's device cannot reach it.
void add_access(Request& request, Core& core, const Operand& operand, std::size_t number, bool writes,
                Via via);

/// Adds `operands`, of which the first `reads` are only read, as declared memory.
void add_declared(Request& request, Core& core, Operands operands, std::size_t first_number,
                  std::size_t reads);

/// Orders a task with the other library, if any, that uses this array.
void add_sharing(const View& array, Request& request);

/// A bare pointer, or an integer that is an address on the device, as drivers' wrappers give them. Else null.
const void* address_in(Core& core, const Operand& operand);

/// Turns the request's `current_streams` into streams. Memory in another library's graph counts as shared.
void add_current_streams(Core& core, Request& request);

/// Only the first call for a request does anything. Null where it has no collective work.
std::shared_ptr<const CollectiveRun> tell_witnesses(Core& core, Request& request,
                                                    std::function<void()> catch_up = {});

/// Returns 0 where it joined another library's capture.
TaskId submit(Core& core, Request& request, const Scope& scope = this_thread_scope());

/// For a plan's run. With `as_one_window`, they are held until the last has been added.
TaskId submit_together(Core& core, std::span<Request> requests, bool as_one_window);

/// Submission under ABREAST_SERIAL: each task has finished before the next starts, on any thread. Throws
/// DeviceFault at the task that faults, and ArgumentError at one that changes an array which it only reads.
TaskId run_each_alone(Core& core, std::span<Request> requests);

}  // namespace abreast::detail
