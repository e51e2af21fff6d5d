#include "explain/places.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "explain/words.hpp"

namespace abreast::detail::explain {
namespace {

using trace::HostRange;

constexpr int deepest = 2000;

// "/home/me/solver.py(41): step" gives "solver.py:41 in step". Frames of Python and of the GPU's libraries
// give nothing.
std::string users_line(std::string_view frame) {
  const std::size_t close = frame.find("): ");
  const std::size_t open = frame.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) return "";
  const std::string_view file = frame.substr(0, open);
  std::string slashed(file);
  std::ranges::replace(slashed, '\\', '/');
  const auto starts = [&](auto... parts) { return (slashed.starts_with(parts) || ...); };
  const auto has = [&](auto... parts) { return ((slashed.find(parts) != std::string::npos) || ...); };
  if (starts("<frozen", "torch/", "cupy/", "numba/", "pycuda/", "triton/", "abreast/", "contextlib.py",
             "threading.py", "runpy.py", "queue.py", "multiprocessing/", "concurrent/", "selectors.py") ||
      has("/lib/python", "/Lib/", "-packages/"))
    return "";
  const std::string_view function = frame.substr(close + 3);
  return fmt::format("{}:{}{}", file.starts_with('/') ? file.substr(file.rfind('/') + 1) : file,
                     frame.substr(open + 1, close - open - 1),
                     function == "<module>" ? "" : fmt::format(" in {}", function));
}

std::string users_line_in(std::string_view stack) {
  while (!stack.empty()) {
    const std::size_t end = std::min(stack.find(';'), stack.size() - 1) + 1;
    std::string_view frame = stack.substr(0, end);
    if (frame.ends_with(';')) frame.remove_suffix(1);
    if (std::string line = users_line(frame); !line.empty()) return line;
    stack.remove_prefix(end);
  }
  return "";
}

}  // namespace

Places::Places(const trace::Trace& trace) : trace_(trace), parents_(trace.ranges.size()) {
  Index open = none;
  for (Index range = 0; range < trace.ranges.size(); ++range) {
    while (open != none && (trace.ranges[open].thread != trace.ranges[range].thread ||
                            trace.ranges[open].end <= trace.ranges[range].start))
      open = parents_[open];
    parents_[range] = std::exchange(open, range);
  }
}

std::string Places::of(const Model& model, const HostCall& call) const {
  const std::string site = clipped(trace_.names[trace_.calls[call.recorded].site], 120);
  const std::string inside = at(model.thread_of(call), (call.start + call.end) / 2);
  return site + (site.empty() || inside.empty() ? "" : ", ") + inside;
}

template <class Visit>
void Places::for_each_range(Index thread, Us time, const Visit& visit) const {
  const auto later = std::ranges::upper_bound(
      trace_.ranges, std::pair(thread, time), {},
      [](const HostRange& range) { return std::pair(range.thread, us(range.start)); });
  Index number = static_cast<Index>(later - trace_.ranges.begin()) - 1;
  for (int depth = 0; number != none && trace_.ranges[number].thread == thread && depth < deepest;
       number = parents_[number], ++depth) {
    if (us(trace_.ranges[number].end) >= time) visit(trace_.ranges[number]);
  }
}

// PyTorch's profiler gives each call of a function, so one that is short beside the whole is repeated.
std::vector<std::string> Places::repeated_around(const Model& model, const HostCall& call) const {
  std::vector<std::string> found;
  std::istringstream recorded{std::string(trace_.names[trace_.calls[call.recorded].repeated])};
  for (std::string each; std::getline(recorded, each, ';');) found.push_back(each);
  for_each_range(model.thread_of(call), (call.start + call.end) / 2, [&](const HostRange& range) {
    if (range.kind != HostRange::Kind::frame || us(range.end - range.start) > model.focus_span / 4) return;
    std::string line = users_line(trace_.names[range.name]);
    if (line.find(" in ") != std::string::npos && !line.ends_with('>')) found.push_back(std::move(line));
  });
  return found;
}

std::string Places::at(Index thread, Us time) const {
  std::string line;
  std::string_view operation;
  std::string_view annotation;
  for_each_range(thread, time, [&](const HostRange& range) {
    const std::string_view name = trace_.names[range.name];
    if (line.empty())
      line = users_line_in(range.kind == HostRange::Kind::frame ? name : trace_.names[range.stack]);
    // The outermost operator under the user's line is the one that they called.
    if (range.kind == HostRange::Kind::operation && !name.starts_with("autograd::engine") &&
        (line.empty() || range.stack != 0))
      operation = name;
    if (range.kind == HostRange::Kind::annotation && annotation.empty() && !name.starts_with("ProfilerStep#"))
      annotation = name;
  });
  std::vector<std::string> parts;
  if (!line.empty()) parts.push_back(clipped(line, 120));
  if (!operation.empty()) parts.push_back(clipped(operation, 80));
  if (!annotation.empty()) parts.push_back(fmt::format("range \"{}\"", clipped(annotation, 80)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace abreast::detail::explain
