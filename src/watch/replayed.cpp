// `replay` for C++: when to run a function, when to watch it, and when to replay it.

#include <fmt/core.h>

#include <cstring>

#include "abreast/replay.hpp"
#include "front/params.hpp"
#include "front/repeating.hpp"
#include "front/storage.hpp"
#include "watch/pause.hpp"
#include "watch/replayer.hpp"
#include "watch/switches.hpp"
#include "watch/watch.hpp"

namespace abreast::detail {
namespace {

constexpr std::string_view warming_up = "it has not been watched twice with such arguments yet";

// False for a pointer to host memory with a known type. One to an unknown type is a stream or a library's
// handle.
bool add_to_key(GraphKey& key, Core& core, const Operand& given) {
  const std::optional<OwnedOperand> value =
      param_of(given) != nullptr ? std::optional(param_of(given)->get()) : std::nullopt;
  const Operand operand = value ? value->get() : given;
  key.push_back(std::uint64_t{operand.element.size} << 16 |
                static_cast<unsigned>(operand.element.scalar) << 8 | static_cast<unsigned>(operand.kind));
  if (operand.kind == Operand::Kind::array) {
    const View& array = view_of(operand);
    key.insert(key.end(), {reinterpret_cast<std::uintptr_t>(array.data), array.size,
                           array.storage ? array.storage->serial : 0});
    return !array.storage || array.storage->memory == Memory::device;
  }
  if (operand.kind == Operand::Kind::address) {
    key.push_back(reinterpret_cast<std::uintptr_t>(operand.data));
    if (operand.element.size == 0 || operand.data == nullptr) return true;
    const auto allocation = core.device().allocation_at(operand.data);
    return allocation && allocation->memory == Memory::device;
  }
  const std::size_t first = key.size();
  key.resize(first + (operand.element.size + 7) / 8);
  std::memcpy(&key[first], operand.data, operand.element.size);
  return true;
}

}  // namespace

class ReplayState {
 public:
  struct Entry {
    bool has_run = false;
    int setbacks = 0;
    watch::Pause pause;
    std::unique_ptr<watch::Sighting> sighting;
    std::unique_ptr<watch::Replayer> replayer;
  };

  explicit ReplayState(const ReplayOptions& options) : is_strict_(options.strict) {}

  /// Gives its recording if the call was replayed.
  watch::Replayer* call(std::span<const Operand> arguments, const std::function<void()>& function) {
    const std::shared_ptr<Entry> entry = entry_for(arguments);
    if (entry && entry->replayer) {
      if (entry->replayer->run({}) == watch::Replayer::Outcome::queued) {
        ++replayed;
        why_not.clear();
        return entry->replayer.get();
      }
      why_not = "its stream is being captured";
    } else if (entry && entry->pause.calls_left != 0) {
      give_up(entry->pause.why);
      --entry->pause.calls_left;
    } else if (entry && std::exchange(entry->has_run, true)) {
      watch_call(*entry, function);
      return nullptr;
    }
    function();
    return nullptr;
  }

  std::size_t replayed = 0;
  std::string why_not;

 private:
  // Null where the function must simply run.
  std::shared_ptr<Entry> entry_for(std::span<const Operand> arguments) {
    const Scope& scope = this_thread_scope();
    if (is_off_ || !default_core().info().is_gpu) {
      why_not = is_off_ ? "ABREAST_REPLAY is off" : "the CPU device has no driver to watch";
      return nullptr;
    }
    if (scope.hold != nullptr || scope.watched != nullptr || !scope.can_get_results()) {
      why_not = "it is inside a scope, a recording, a task or a call that is being watched";
      return nullptr;
    }
    key_.assign(1, scope.thread);
    if (!std::ranges::all_of(arguments,
                             [&](const Operand& each) { return add_to_key(key_, default_core(), each); })) {
      give_up(
          "it is given memory on the host, whose changes a replay would miss. Pass the values themselves");
      return nullptr;
    }
    why_not = warming_up;
    if (auto found = entries_.find(key_)) {
      strangers_ = 0;
      return found;
    }
    if (++strangers_ >= costs::most_new_arguments_in_a_row)
      give_up("it gets other arguments at each call. Keep a number that changes in memory on the device");
    return entries_.add(key_, std::make_shared<Entry>());
  }

  void give_up(const std::string& why) {
    why_not = why;
    const std::string message = fmt::format("A function is not replayed: {}.", why);
    if (is_strict_) throw StateError(message);
    if (std::exchange(said_, why) != why) this_thread_scope().warn(message);
  }

  void watch_call(Entry& entry, const std::function<void()>& function) {
    Core& core = default_core();
    const auto set_back = [&](std::string_view why) {
      why_not = fmt::format("it {}", why);
      if (++entry.setbacks % costs::most_setbacks == 0) entry.pause.begin(why_not);
      entry.sighting.reset();
    };
    std::optional<watch::Watch> watching;
    try {
      watching.emplace(open_cupti(find_cupti(core.info().driver_version)), load_driver(), core.device(),
                       calls::Uploads::refused);
    } catch (const Error& error) {
      set_back(dynamic_cast<const StateError*>(&error) != nullptr
                   ? error.what()
                   : fmt::format("cannot be watched: {}", error.what()));
    }
    function();
    if (!watching) return;

    auto seen = std::make_unique<watch::Sighting>(watching->finish({}));
    const std::unique_ptr<watch::Sighting> earlier = std::exchange(entry.sighting, std::move(seen));
    const calls::Decoded& work = entry.sighting->work;
    if (!work.why_not.empty()) return set_back(work.why_not);
    if (work.program.size() == 0) return set_back("queues no work on the GPU. Call it directly");
    // Nothing tells memory that it keeps for later from memory that it has lost.
    if (work.blocks.size() != work.blocks_freed)
      return set_back("keeps memory that it allocates. Allocate that outside it");
    if (!earlier) return;
    watch::Comparison comparison = watch::compare(*earlier, *entry.sighting);
    if (!comparison.why_not.empty()) return set_back(comparison.why_not);
    try {
      entry.replayer =
          std::make_unique<watch::Replayer>(load_driver(), core.device(), *entry.sighting,
                                            std::move(comparison.movement), watch::Surroundings{});
    } catch (const ArgumentError& error) {
      set_back(error.what());
    }
  }

  bool is_strict_;
  bool is_off_ = watch::is_switched_off("ABREAST_REPLAY");
  GraphCache<Entry> entries_;
  GraphKey key_;
  std::size_t strangers_ = 0;
  std::string said_;
};

ReplayedCalls::ReplayedCalls(const ReplayOptions& options) : state_(std::make_shared<ReplayState>(options)) {}

std::size_t ReplayedCalls::replayed() const { return state_->replayed; }

const std::string& ReplayedCalls::why_not() const { return state_->why_not; }

std::size_t ReplayedCalls::call(std::size_t times, const Operand* until, std::span<const Operand> arguments,
                                const std::function<void()>& function) {
  const Flag flag = until != nullptr ? flag_at(until->data, until->element) : Flag{};
  const auto is_set = [&] {
    Core& core = default_core();
    wait();
    if (core.info().is_gpu) core.device().call([](Stream) { load_driver().cuCtxSynchronize(); }, nullptr);
    std::uint64_t bits = 0;
    core.device().download(&bits, flag.address, until->element.size);
    return (bits & flag.mask) != 0;
  };
  std::size_t done = 0;
  while (done < times) {
    watch::Replayer* const replayer = state_->call(arguments, function);
    ++done;
    if (until == nullptr) continue;
    if (is_set()) break;
    const auto looped =
        replayer != nullptr && done < times ? replayer->loop({}, times - done, flag) : std::nullopt;
    if (!looped) continue;
    done += looped->turns;
    state_->replayed += looped->turns;
    if (looped->is_stopped) break;
  }
  return done;
}

}  // namespace abreast::detail
