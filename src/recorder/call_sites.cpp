#include "recorder/call_sites.hpp"

#include <fmt/core.h>

#include <bit>

namespace abreast::detail::recorder {
namespace {

constexpr int deepest = 200;
constexpr std::size_t most_python_stacks = 65536;

}  // namespace

// Not inlined, so that one path of calls always has one base.
[[gnu::noinline]] spool::TextId CallSites::here() {
  const spool::TextId line = in_python();
  return line != 0 ? line : in_native_code(__builtin_frame_address(0));
}

// Describing a new site takes far longer than a launch, and must not look like the program's own work.
void CallSites::note_own_time(spool::Time since) { spool_.add(spool::Overhead{since, now()}); }

spool::TextId CallSites::in_python() {
  const std::optional<PythonFrame> innermost = PythonFrame::innermost();
  if (!innermost) return 0;
  std::uint64_t hash = 0;
  int depth = 0;
  for (auto frame = innermost; frame && depth++ < deepest; frame = frame->caller())
    hash = std::rotl((hash ^ frame->lasting_place()) * 0x9E3779B97F4A7C15, 29);
  const std::lock_guard lock(mutex_);
  if (const auto known = python_stacks_.find(hash); known != python_stacks_.end()) return known->second;
  const spool::Time start = now();
  if (python_stacks_.size() >= most_python_stacks) python_stacks_.clear(), authors_.clear();
  const spool::TextId site = python_stacks_[hash] = describe(*innermost);
  note_own_time(start);
  return site;
}

// The frames of the first author that the stack has.
spool::TextId CallSites::describe(PythonFrame innermost) {
  std::string text;
  std::string room;
  std::optional<Author> best;
  int depth = 0;
  for (std::optional frame = innermost; frame && depth++ < deepest; frame = frame->caller()) {
    const std::string path(frame->file(room));
    auto known = authors_.find(path);
    if (known == authors_.end()) known = authors_.emplace(path, author_of(path)).first;
    if (!best || known->second < *best) best = known->second, text.clear();
    if (known->second == *best && (text.empty() || *best == Author::user))
      text += fmt::format("{} {} {}\n", frame->line(), frame->function(room), path);
  }
  return spool_.text(text, spool::Text::Form::python_stack);
}

// Unwinding takes the dynamic linker's lock, whose holder may be calling CUDA, so ours is not held meanwhile.
spool::TextId CallSites::in_native_code(const void* base) {
  constexpr std::size_t most_at_a_depth = 64;
  std::unique_lock lock(mutex_);
  for (const auto& [stack, site] : stacks_[{thread_id(), base}]) {
    if (stack.is_current()) return site;
  }
  lock.unlock();
  const spool::Time start = now();
  NativeStack stack(base);
  const spool::TextId site = spool_.text(stack.text(), spool::Text::Form::stack);
  note_own_time(start);
  if (!stack.is_current()) return site;
  lock.lock();
  if (stacks_.size() >= most_kept) stacks_.clear();
  auto& known = stacks_[{thread_id(), base}];
  if (known.size() == most_at_a_depth) known.erase(known.begin());
  known.emplace_back(std::move(stack), site);
  return site;
}

}  // namespace abreast::detail::recorder
