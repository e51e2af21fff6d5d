#include "watch/lookout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "recorder/users_line.hpp"
#include "system/gate_interface.hpp"
#include "watch/switches.hpp"
#include "watch/words.hpp"

namespace abreast::detail::watch {
namespace {

thread_local std::vector<std::weak_ptr<Lookout>> on_this_thread;
// The vector is gone while libraries make their last calls at exit.
thread_local bool any_on_this_thread = false;

// Null until some library has started CUDA, which must be left to the program.
const Cupti* usable_cupti() {
  static const int version = driver_version();
  int devices = 0;
  if (version == 0 || load_driver().cuDeviceGetCount(&devices) != CUDA_SUCCESS) return nullptr;
  static const Cupti* const cupti = []() -> const Cupti* {
    try {
      return &open_cupti(find_cupti(version));
    } catch (const DeviceError&) {
      return nullptr;
    }
  }();
  return cupti;
}

std::vector<Access> accesses_of(const Operation& operation) {
  if (const auto* copy = std::get_if<Copy>(&operation))
    return {{range_at(copy->to, copy->bytes), true}, {range_at(copy->from, copy->bytes), false}};
  if (const auto* fill = std::get_if<Fill>(&operation)) return {{range_at(fill->to, fill->bytes), true}};
  Words words;
  words.read(operation);
  std::vector<Access> accesses;
  for (std::uint32_t offset = 0; offset + Words::size_of_one <= words.bytes(); offset += Words::size_of_one) {
    const std::uint64_t word = words.at(offset);
    if (word != 0 && word < all_memory.end) accesses.push_back({{word, word + 1}});
  }
  return accesses;
}

bool has_a_large_struct(const Operation& operation) {
  const auto* launch = std::get_if<Launch>(&operation);
  return launch != nullptr &&
         std::ranges::any_of(launch->kernel->description.signature.parameters, [](const Parameter& each) {
           return each.size > costs::most_bytes_of_a_filled_struct;
         });
}

bool is_being_captured(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return stream != nullptr && load_driver().cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

bool Lookout::begin() {
  const Cupti* cupti = is_switched_off("ABREAST_WATCH") ? nullptr : usable_cupti();
  if (cupti == nullptr || this_thread_scope().watched != nullptr) return false;
  try {
    subscription_.emplace(*cupti, Subscription::User::lookout, before_call);
  } catch (const Error&) {
    return false;
  }
  add_to_this_thread();
  return true;
}

// The runtime's own calls come from a Language, or from a thread with no lookout.
template <class Action>
void Lookout::for_each_on_this_thread(const Action& action) {
  if (!any_on_this_thread || this_thread_scope().language != nullptr) return;
  // A wait may run a host task that opens a block, so the list may change.
  for (const std::weak_ptr<Lookout>& each : std::vector(on_this_thread)) {
    try {
      if (const std::shared_ptr<Lookout> lookout = each.lock()) action(*lookout);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the runtime's next call raises a fault
    }
  }
}

bool Lookout::begin_behind_the_gate() {
  struct Observer final : GateObserver {
    void before(const Call& call) noexcept override {
      for_each_on_this_thread([&](Lookout& lookout) {
        const std::lock_guard lock(lookout.mutex_);
        if (!lookout.is_behind_the_gate_ || !lookout.cares(this_thread_scope()) ||
            is_being_captured(call.stream))
          return;
        lookout.see_any_call(call.only_queues ? std::optional<Stream>(call.stream) : std::nullopt);
      });
    }
  };
  static Observer observer;
  if (this_thread_scope().watched != nullptr) return false;
  find_gate()->set_observer(&observer);
  add_to_this_thread();
  return is_behind_the_gate_ = true;
}

void Lookout::add_to_this_thread() {
  std::erase_if(on_this_thread, [](const std::weak_ptr<Lookout>& each) { return each.expired(); });
  on_this_thread.push_back(weak_from_this());
  thread_local const std::unique_ptr<bool, void (*)(bool*)> at_exit(&any_on_this_thread,
                                                                    [](bool* any) { *any = false; });
  any_on_this_thread = true;
}

std::optional<Notice> Lookout::end() {
  const std::lock_guard lock(mutex_);
  subscription_.reset();
  is_behind_the_gate_ = false;
  return std::exchange(notice_, std::nullopt);
}

void Lookout::note(std::string_view what, bool is_error) {
  if (notice_ && (notice_->is_error || !is_error)) return;
  const std::string line = recorder::users_line();
  notice_ = {fmt::format("{}, {}", line.empty() ? "In this block" : "At " + line, what), is_error};
}

void Lookout::before_call(const CUpti_CallbackData& call) {
  for_each_on_this_thread([&](Lookout& lookout) {
    const calls::Function function = calls::function_named(call.functionName);
    if (function.kind != calls::Kind::harmless) lookout.take(function, call.functionParams);
  });
}

void Lookout::take(const calls::Function& function, const void* parameters) {
  const std::lock_guard lock(mutex_);
  if (function.kind == calls::Kind::load_code) kernels_ = {};  // a handle may come back for another kernel
  if (!subscription_ || !cares(this_thread_scope())) return;
  calls::OperationReader reader(load_driver(), kernels_);
  const std::optional<calls::Queued> queued = reader.read(function, parameters);
  if (!queued || is_being_captured(queued->stream)) return;
  see({function.kind, queued->stream, is<Launch>(queued->operation), accesses_of(queued->operation),
       !has_a_large_struct(queued->operation)});
}

}  // namespace abreast::detail::watch
