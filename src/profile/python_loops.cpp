#include "profile/python_loops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <ranges>
#include <sstream>
#include <utility>

#include "compile/compiler.hpp"

namespace abreast::detail::profile {
namespace {

// Follows a file's strings and brackets, inside which indentation means nothing.
class Continuation {
 public:
  bool goes_on() const { return !quote_.empty() || brackets_ > 0 || is_joined_; }

  void take(std::string_view line) {
    is_joined_ = false;
    for (std::size_t at = 0; at < line.size() && (line[at] != '#' || !quote_.empty()); ++at) {
      const char next = line[at];
      if (next == '\\') {
        is_joined_ = ++at == line.size();
      } else if (!quote_.empty()) {
        if (line.substr(at).starts_with(quote_)) at += std::exchange(quote_, "").size() - 1;
      } else if (next == '"' || next == '\'') {
        quote_.assign(line.substr(at).starts_with(std::string(3, next)) ? 3 : 1, next);
        at += quote_.size() - 1;
      } else {
        brackets_ += next == '(' || next == '[' || next == '{'   ? 1
                     : next == ')' || next == ']' || next == '}' ? -1
                                                                 : 0;
      }
    }
  }

 private:
  std::string quote_;
  int brackets_ = 0;
  bool is_joined_ = false;
};

bool starts_with_word(std::string_view text, std::string_view word) {
  return text.starts_with(word) && text.substr(word.size()).find_first_of(" \t(") == 0;
}

}  // namespace

std::vector<PythonLoops::Around> PythonLoops::read(const std::string& path) {
  std::vector<Around> lines(1);
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return lines;
  std::istringstream file(source_text((std::ostringstream() << std::ifstream(path).rdbuf()).str()));
  std::vector<std::pair<std::size_t, Around>> blocks;  // the open ones, with their headers' indentation
  Continuation continuation;
  for (std::string line; std::getline(file, line); continuation.take(line)) {
    const std::size_t indentation = line.find_first_not_of(" \t\f");
    if (continuation.goes_on() || indentation == std::string::npos || line[indentation] == '#') {
      lines.push_back(lines.back());
      continue;
    }
    while (!blocks.empty() && blocks.back().first >= indentation) blocks.pop_back();
    Around around = blocks.empty() ? Around{} : blocks.back().second;
    const auto number = static_cast<int>(lines.size());
    std::string_view text = std::string_view(line).substr(indentation);
    if (starts_with_word(text, "for") || starts_with_word(text, "while")) around.loop = number;
    if (starts_with_word(text, "class") || text.starts_with("async def")) around = {};
    if (starts_with_word(text, "def")) {
      text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t", 3)));
      around = {0, number, std::string(text.substr(0, text.find_first_of(" ([")))};
    }
    blocks.emplace_back(indentation, lines.emplace_back(std::move(around)));
    if (text.starts_with("yield") || text.substr(0, text.find('#')).find(" yield") != std::string_view::npos)
      lines[static_cast<std::size_t>(lines.back().function)].yields = true;
    const std::size_t comprehension = text.substr(0, text.find('#')).find(" for ");
    if (comprehension != std::string_view::npos && text.find(" in ", comprehension) != std::string_view::npos)
      lines.back().loop = number;
  }
  return lines;
}

std::string PythonLoops::repeated(std::span<const trace::PythonLine> frames) {
  std::vector<std::string> found;
  for (const trace::PythonLine& frame : frames | std::views::reverse) {
    const auto [file, is_new] = files_.try_emplace(frame.file);
    if (is_new) file->second = read(frame.file);
    if (frame.line < 1 || frame.line >= std::ssize(file->second)) continue;
    const Around& around = file->second[static_cast<std::size_t>(frame.line)];
    const bool is_a_lambdas_loop = frame.function == "<lambda>" && around.loop == frame.line;
    if (!is_a_lambdas_loop && frame.function != (around.function != 0 ? around.name : "<module>")) continue;
    std::string name = frame.file.substr(frame.file.rfind('/') + 1);
    std::ranges::replace(name, ';', '?');
    // Calling a generator runs none of it, and a constructor always changes its object.
    const bool may_be_replayed = around.function != 0 && !is_a_lambdas_loop && around.name != "__init__" &&
                                 !file->second[static_cast<std::size_t>(around.function)].yields;
    if (!found.empty() && may_be_replayed)
      found.push_back(fmt::format("{}:{} in {}@{}", name, around.function, around.name, (&frame)[1].line));
    if (around.loop != 0) found.push_back(fmt::format("{}:{}", name, around.loop));
  }
  return fmt::format("{}", fmt::join(found.rbegin(), found.rend(), ";"));
}

}  // namespace abreast::detail::profile
