#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "runtime/request.hpp"
#include "runtime/scope.hpp"

namespace abreast::detail {

/// A host task or a stream callback, but for its operands: the reads, then the writes.
struct BodyCall {
  Core* core = nullptr;
  Runner runner = Runner::host;
  std::size_t reads = 0;
  std::shared_ptr<const Body> body{};
  std::shared_ptr<HostQueue> queue{};
  std::shared_ptr<Outcome> outcome{};
  std::shared_ptr<Graph> captured{};
  bool whole_gpu = false;
  std::shared_ptr<const IfSkipped> if_skipped{};
  bool default_stream = true;

  /// Calls the body now, and keeps what it queues, where the device has streams.
  void capture(const Scope& scope, std::string_view name, std::span<const Operand> operands);

  void operator()(std::span<const Operand> operands, Request& request) const;
};

/// Makes later tasks on `arrays` follow a callback. In a plan, where it has no id, they follow everything.
void submit_as_written(Core& core, const Scope& scope, TaskId callback, std::span<const Operand> arrays);

}  // namespace abreast::detail
