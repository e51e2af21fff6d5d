#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/params.hpp"
#include "runtime/request.hpp"

namespace abreast::detail {

/// Checks a call's operands, none of which is a Param, and fills in its request.
using BuildRequest = std::function<void(std::span<const Operand>, Request&)>;

/// A call that can be made again, with other values for its parameters.
struct RecordedTask {
  std::string name;
  std::vector<OwnedOperand> operands;
  std::vector<std::int32_t> params;  // for each operand, its place in the Bindings, or -1
  bool has_params = false;
  bool urgent = false;
  BuildRequest build;

  Request request(const Bindings& bindings) const;
  bool is_param(const Access& access) const {
    return access.operand >= 0 && params[static_cast<std::size_t>(access.operand)] >= 0;
  }
};

/// What a thread has submitted inside `record`.
class Recording {
 public:
  /// Throws, and keeps nothing, if the call is wrong with its parameters' present values.
  void add(Core& core, std::string_view name, std::span<const Operand> operands, BuildRequest build,
           bool urgent);

  void append(const Recording& other, bool urgent);

  /// Throws StateError if the host could make this access only after a recorded task has run.
  void check_host_access(const Access& access) const;

  Core* core = nullptr;
  std::vector<RecordedTask> tasks;
  std::vector<const ParamState*> params;
  std::vector<FrozenParam> frozen;

 private:
  std::unordered_map<const ParamState*, std::int32_t> param_numbers_;
  std::vector<Access> accesses_;
};

[[noreturn]] void throw_only_recorded();
[[noreturn]] void throw_nested_recording();

}  // namespace abreast::detail
