#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "calls/operation_reader.hpp"
#include "front/scopes.hpp"
#include "watch/subscription.hpp"

namespace abreast::detail::watch {

/// What a lookout has to tell the user when its block ends.
struct Notice {
  std::string text;
  bool is_error = false;
};

/// Sees what other libraries are about to queue on its thread, while a Python block is open.
class Lookout : public std::enable_shared_from_this<Lookout> {
 public:
  /// Runs work with a Language that may block, though the library may hold that language's lock.
  using RunInsideLibrary = void (*)(const std::function<void()>&);

  /// These give null where nothing is to be watched, and where CUPTI is missing or a profiler has it. The
  /// block must be open until `end`.
  static std::shared_ptr<Lookout> over_scope(const OpenScope& block, Core& core, RunInsideLibrary run);
  static std::shared_ptr<Lookout> over_recording(const OpenScope& block,
                                                 std::function<bool()> is_its_coroutine);

  virtual ~Lookout() = default;

  /// On any thread. It may block.
  std::optional<Notice> end();

 protected:
  /// A launch, a copy or a fill, on a stream that is not being captured.
  struct Seen {
    calls::Kind kind = calls::Kind::unknown;
    Stream stream = nullptr;
    bool is_launch = false;
    std::vector<Access> accesses{};  // a launch's are the words of its arguments, as reads
    bool is_sure = true;             // that no word is left over from the stack
  };

  /// False if it cannot watch.
  bool begin();
  /// Under `abreast run`, it hears of every call from the gate, which needs no CUPTI.
  bool begin_behind_the_gate();

  /// Keeps the first, unless a later one is an error. `what` completes "At line, ...".
  void note(std::string_view what, bool is_error = false);
  bool has_notice() const { return notice_.has_value(); }

 private:
  virtual bool cares(const Scope& scope) const = 0;
  virtual void see(const Seen& seen) = 0;
  /// Behind the gate. There is a stream if the call only queues work there, and not for a graph.
  virtual void see_any_call(std::optional<Stream> /*stream*/) {}

  void add_to_this_thread();
  template <class Action>
  static void for_each_on_this_thread(const Action& action);
  static void before_call(const CUpti_CallbackData& call);
  void take(const calls::Function& function, const void* parameters);

  std::recursive_mutex mutex_;
  std::optional<Subscription> subscription_;
  bool is_behind_the_gate_ = false;
  calls::LaunchedKernels kernels_;
  std::optional<Notice> notice_;
};

}  // namespace abreast::detail::watch
