#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "front/calls.hpp"
#include "front/params.hpp"

namespace abreast::detail {

struct Request;
using SharedBindings = std::shared_ptr<const Bindings>;

/// A call that can be made again, with other values for its Params.
struct RecordedTask {
  TaskCall call;
  std::string name;
  bool urgent = false;
  std::vector<OwnedOperand> operands{};
  std::vector<std::int32_t> params{};  // for each operand, its place in the Bindings, or -1; empty if all are

  /// The place in the Bindings of the Param that gave it, or -1.
  std::int32_t param_of(const Access& access) const {
    return access.operand < 0 || params.empty() ? -1 : params[static_cast<std::size_t>(access.operand)];
  }
};

/// What a thread has submitted inside `record`.
class Recording {
 public:
  /// Throws, and keeps nothing, if the call is wrong with its Params' present values.
  void add(Core& core, const TaskCall& call, std::string_view name, Operands operands, bool urgent);
  void append(const Recording& other, bool urgent);

  Request request(std::size_t task, const SharedBindings& bindings) const;

  /// Gives each use of a Param one of its own, and returns those.
  std::vector<std::shared_ptr<ParamState>> separate_params();

  /// Whether this access conflicts with what a recorded task is known to use.
  bool conflicts_with(const Access& access) const;

  /// Throws StateError if the host could make this access only after a recorded task has run.
  void check_host_access(const Access& access) const;

  Core* core = nullptr;
  std::vector<RecordedTask> tasks;
  std::vector<const ParamState*> params;
  std::vector<FrozenParam> frozen;

 private:
  std::unordered_map<const ParamState*, std::int32_t> param_numbers_;
  std::vector<Access> accesses_;
  bool has_barrier_ = false;
};

[[noreturn]] void throw_only_recorded();

}  // namespace abreast::detail
