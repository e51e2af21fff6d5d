#include "recorder/call_sites.hpp"

#include <fmt/core.h>

#include "recorder/python_frames.hpp"

namespace abreast::detail::recorder {

// Not inlined, so that one path of calls always has one base.
[[gnu::noinline]] spool::TextId CallSites::here() {
  const spool::TextId line = in_python();
  return line != 0 ? line : in_native_code(__builtin_frame_address(0));
}

spool::TextId CallSites::in_python() {
  constexpr int deepest = 200;
  std::optional<PythonFrame> frame = PythonFrame::innermost();
  if (!frame) return 0;
  const std::lock_guard lock(mutex_);
  if (files_.size() >= most_kept) files_.clear();
  PythonFrame chosen = *frame;
  File* best = nullptr;
  for (int depth = 0; frame && depth < deepest && (best == nullptr || best->author != Author::user);
       frame = frame->caller(), ++depth) {
    const std::string_view path = frame->file(room_);
    auto known = files_.find(path);
    if (known == files_.end())
      known =
          files_.emplace(path, File{author_of(path), std::string(path.substr(path.rfind('/') + 1))}).first;
    if (best == nullptr || known->second.author < best->author) best = &known->second, chosen = *frame;
  }
  const auto [site, is_new] = best->lines.try_emplace(chosen.line());
  if (is_new) {
    const std::string_view function = chosen.function(room_);
    site->second = spool_.text(fmt::format("{}:{}{}", best->name, site->first,
                                           function == "<module>" ? "" : fmt::format(" in {}", function)));
  }
  return site->second;
}

// Unwinding takes the dynamic linker's lock, whose holder may be calling CUDA, so ours is not held meanwhile.
spool::TextId CallSites::in_native_code(const void* base) {
  constexpr std::size_t most_at_a_depth = 64;
  std::unique_lock lock(mutex_);
  for (const auto& [stack, site] : stacks_[{thread_id(), base}]) {
    if (stack.is_current()) return site;
  }
  lock.unlock();
  NativeStack stack(base);
  const spool::TextId site = spool_.text(stack.text(), spool::Text::Form::stack);
  if (!stack.is_current()) return site;
  lock.lock();
  if (stacks_.size() >= most_kept) stacks_.clear();
  auto& known = stacks_[{thread_id(), base}];
  if (known.size() == most_at_a_depth) known.erase(known.begin());
  known.emplace_back(std::move(stack), site);
  return site;
}

}  // namespace abreast::detail::recorder
