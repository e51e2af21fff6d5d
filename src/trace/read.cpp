#include "trace/read.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "abreast/error.hpp"
#include "trace/kineto_reader.hpp"
#include "trace/nsight_reader.hpp"
#include "trace/spool_reader.hpp"

namespace abreast::detail::trace {
namespace {

[[noreturn]] void refuse_report(const std::filesystem::path& path) {
  const std::string exported = for_a_shell(std::filesystem::path(path).replace_extension(
      path.extension() == ".sqlite" ? ".export.sqlite" : ".sqlite"));
  throw TraceError(
      fmt::format("is an Nsight Systems report, whose format is private. Export it, and explain that:\n"
                  "  nsys export --type sqlite --output {1} {0}\n  abreast explain {1}",
                  for_a_shell(path), exported));
}

Trace read_by_content(const std::filesystem::path& path, const Progress& progress) {
  ByteSource source(path, progress);
  std::string head;
  source.append_to(head);

  if (head.starts_with("SQLite format 3")) {
    const bool in_place = source.is_plain_file();
    while (!in_place && source.append_to(head)) {
    }
    Database database = in_place ? Database::from_file(path) : Database::from_bytes(head);
    return read_nsight(database, in_place ? progress : [&](double) { progress(1); });
  }
  if (head.starts_with(spool::magic) && source.is_plain_file())
    return read_spools({&path, 1}, progress).trace;
  if (head.starts_with("NVIDIA Tegra Profiler Report")) refuse_report(path);
  if (head.starts_with("PK\3\4"))
    throw TraceError("is a zip archive. Unpack it, and give the trace or the folder inside.");
  if (head.starts_with("version https://git-lfs"))
    throw TraceError("is a Git LFS pointer, not the trace. Run `git lfs pull`.");
  const bool is_empty = head.find_first_not_of(" \t\r\n") == std::string::npos;

  JsonFramer json(source, std::move(head));
  if (json.peek() == '{' || json.peek() == '[') return read_kineto(json);
  if (is_empty && json.peek() == 0)
    throw TraceError("is empty. Check that the profiler had finished writing it.");
  if (path.extension() == ".nsys-rep" || path.extension() == ".qdrep") refuse_report(path);
  throw TraceError(
      "is not a trace. Give one from `abreast profile`, a PyTorch profiler trace (.json or .json.gz), or an "
      "Nsight Systems SQLite "
      "export.");
}

}  // namespace

std::string for_a_shell(const std::filesystem::path& path) {
  std::string word = printable(path.string());
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./+").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

Trace read_trace(const std::filesystem::path& path, const Progress& progress) {
  try {
    return read_by_content(path, progress);
  } catch (const TraceError& error) {
    throw TraceError(fmt::format("{} {}", printable(path.string()), error.what()));
  }
}

}  // namespace abreast::detail::trace
