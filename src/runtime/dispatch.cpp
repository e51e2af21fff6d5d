#include "runtime/dispatch.hpp"

namespace abreast::detail {

// Outside a plan a Param gives the value that it has now.
TaskId submit_with_params(Core& core, const Scope& scope, std::string_view name,
                          std::span<const Operand> operands, const BuildRequest& build) {
  Recording one;
  one.add(core, name, operands, build, scope.urgent);
  const auto bindings = std::make_shared<const Bindings>(one.params);
  Request request = one.tasks.front().request(*bindings);
  if (request.runner != Runner::device) request.more().bindings = bindings;
  return submit_request(core, scope, request);
}

}  // namespace abreast::detail
