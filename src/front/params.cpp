#include "front/params.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "abreast/error.hpp"
#include "abreast/param.hpp"
#include "front/storage.hpp"
#include "front/wording.hpp"
#include "program/boxes.hpp"

namespace abreast::detail {

OwnedOperand::OwnedOperand(const Operand& operand) : operand_(operand) {
  if (operand.part != nullptr) operand_.part = (part_ = std::make_shared<const Box>(*operand.part)).get();
  switch (operand.kind) {
    case Operand::Kind::value:
      bytes_.assign(static_cast<const char*>(operand.data), operand.element.size);
      break;
    case Operand::Kind::array:
      view_ = view_of(operand);
      break;
    case Operand::Kind::param:
      param_ = param_of(operand)->shared_from_this();
      break;
    case Operand::Kind::address:
      break;
  }
}

Operand OwnedOperand::get() const {
  Operand operand = operand_;
  if (operand.kind == Operand::Kind::value) operand.data = bytes_.data();
  if (operand.kind == Operand::Kind::array) operand.data = &view_;
  return operand;
}

void ParamState::set(OwnedOperand value) {
  // The old value goes after the lock does: it may be an array's last reference.
  const std::lock_guard lock(mutex_);
  std::swap(value_, value);
}

OwnedOperand ParamState::get() const {
  const std::lock_guard lock(mutex_);
  return value_;
}

Bindings::Bindings(std::vector<const ParamState*> of) : params(std::move(of)) {
  values.reserve(params.size());
  for (const ParamState* param : params) values.push_back(param->get());
}

void FrozenParam::check() const {
  const OwnedOperand present = param->get();
  const Operand then = value.get();
  const Operand now = present.get();
  if (may_move) {
    const std::uintptr_t word = std::gcd(std::uintptr_t{then.element.size}, std::uintptr_t{8});
    if (now.kind == then.kind && now.element == then.element && view_of(now).size == view_of(then).size &&
        reinterpret_cast<std::uintptr_t>(view_of(now).data) % word == 0)
      return;
    throw ArgumentError(fmt::format(
        "\"{}\" was recorded with a Param of {} x {}, which has another type, size or alignment now. Record "
        "another plan for it.",
        task, view_of(then).size, element_name(then.element)));
  }
  const auto same_data = [&] {
    if (now.kind == Operand::Kind::value) return std::memcmp(now.data, then.data, now.element.size) == 0;
    if (now.kind != Operand::Kind::array) return now.data == then.data;
    return access_to(view_of(now), false).range == access_to(view_of(then), false).range;
  };
  if (now.kind == then.kind && now.element == then.element && same_data()) return;
  throw StateError(fmt::format(
      "\"{}\" read a Param's value when it was captured, and its graph would go on using that value, which "
      "has changed. Leave capture off, or keep the value in an array on the device and change it in place.",
      task));
}

std::shared_ptr<ParamState> make_param(const Operand& value) {
  return std::make_shared<ParamState>(OwnedOperand(value));
}

void set_param(ParamState& param, const Operand& value) { param.set(OwnedOperand(value)); }

OwnedOperand get_param(const ParamState& param) {
  const RunningTask* running = this_thread_scope().running;
  if (running != nullptr && running->frozen != nullptr)
    return running->frozen
        ->emplace_back(FrozenParam{param.shared_from_this(), param.get(), std::string(running->name)})
        .value;
  if (running == nullptr || running->bindings == nullptr) return param.get();

  const Bindings& bindings = *running->bindings;
  const auto found = std::ranges::find(bindings.params, &param);
  if (found != bindings.params.end())
    return bindings.values[static_cast<std::size_t>(found - bindings.params.begin())];
  // A callback runs inside the call to run, so the present value is that run's.
  if (running->kind != RunningTask::Kind::on_host) return param.get();
  throw StateError(
      fmt::format("\"{}\" uses a Param that it does not declare, so the value might be a later run's. "
                  "List the Param in the task's reads.",
                  running->name));
}

}  // namespace abreast::detail
