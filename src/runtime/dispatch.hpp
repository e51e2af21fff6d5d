#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "runtime/core.hpp"
#include "runtime/joining.hpp"
#include "runtime/recording.hpp"
#include "runtime/serial.hpp"

namespace abreast::detail {

/// Returns 0 where it joined another library's capture.
inline TaskId submit_request(Core& core, const Scope& scope, Request& request) {
  if (scope.language != nullptr || !request.streams.empty()) {
    if (const auto capture = capture_for(core, scope, request)) {
      join(core, scope, *capture, {&request, 1});
      return 0;
    }
  }
  if (request.current_streams != CurrentStreams::ignored || core.foreign_graphs.any())
    scope.read_current_streams(core, request);
  return core.settings().serial ? run_each_alone(core, scope, {&request, 1}) : core.submit(scope, request);
}

TaskId submit_with_params(Core& core, const Scope& scope, std::string_view name,
                          std::span<const Operand> operands, const BuildRequest& build);

/// The one way in for a call: records it and returns 0, or builds its request and submits that.
template <class Build>
TaskId dispatch(Core& core, const Scope& scope, std::string_view name, std::span<const Operand> operands,
                const Build& build) {
  if (scope.recording != nullptr) {
    scope.recording->add(core, name, operands, build, scope.urgent);
    return 0;
  }
  if (std::ranges::any_of(operands, param_of))
    return submit_with_params(core, scope, name, operands, std::cref(build));
  Request request;  // braces would clear all its inline storage, a tenth of a launch's cost
  request.name = name;
  build(operands, request);
  return submit_request(core, scope, request);
}

}  // namespace abreast::detail
