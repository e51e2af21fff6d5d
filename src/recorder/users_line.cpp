#include "recorder/users_line.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "recorder/python_frames.hpp"

namespace abreast::detail::recorder {
namespace {

// As by `pip install --target`. A user's own folder may have a library's name too, but not pip's record
// beside it.
bool is_installed(const std::filesystem::path& package) {
  std::error_code ignored;
  for (std::filesystem::directory_iterator each(package.parent_path(), ignored), end; each != end;
       each.increment(ignored)) {
    if (each->path().extension() == ".dist-info") return true;
  }
  return false;
}

}  // namespace

Author author_of(std::string_view path) {
  const auto has = [&](auto... parts) { return ((path.find(parts) != std::string_view::npos) || ...); };
  if (path.starts_with("<frozen") || has("/abreast/_")) return Author::gpu_library;
  const std::size_t packages = path.rfind("-packages/");
  for (const std::string_view library :
       {"/torch/", "/cupy", "/numba", "/pycuda/", "/cuda/", "/triton/", "/jax/"}) {
    const std::size_t at = path.find(library, packages == std::string_view::npos ? 0 : packages);
    const std::size_t end = at == std::string_view::npos ? at : path.find('/', at + 1);
    if (end == std::string_view::npos) continue;
    if (packages != std::string_view::npos ? at == path.find('/', packages)
                                           : is_installed(path.substr(0, end)))
      return Author::gpu_library;
  }
  if (packages != std::string_view::npos) return Author::package;
  // Libraries make code from strings, but so does `python -c`.
  return has("/lib/python3", "/lib64/python3") ? Author::gpu_library
         : path == "<string>"                  ? Author::package
                                               : Author::user;
}

std::string users_line() {
  std::string line;
  std::string room;
  std::optional<Author> best;
  for (auto frame = PythonFrame::innermost(); frame && best != Author::user; frame = frame->caller()) {
    const std::string_view path = frame->file(room);
    if (const Author author = author_of(path); !best || author < *best) {
      best = author;
      line = fmt::format("{}:{}", path, frame->line());
    }
  }
  return line;
}

}  // namespace abreast::detail::recorder
