#include "compile/included_files.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>
#include <vector>

namespace abreast::detail {
namespace {

namespace fs = std::filesystem;

std::string join_continued_lines(std::string text) {
  for (const std::string_view joint : {"\\\r\n", "\\\n"}) {
    for (std::size_t at = text.find(joint); at != std::string_view::npos; at = text.find(joint, at))
      text.erase(at, joint.size());
  }
  return text;
}

class Scan {
 public:
  Scan(const Options& options, std::span<const fs::path> cuda_folders) : cuda_folders_(cuda_folders) {
    for (const fs::path& folder : options.include_folders) {
      std::error_code missing;
      const auto is_same = [&](const fs::path& cuda) { return fs::equivalent(folder, cuda, missing); };
      if (std::ranges::none_of(cuda_folders, is_same)) folders_.push_back(folder);
    }
  }

  void read(const std::string& original, const fs::path& folder) {
    const std::string joined = join_continued_lines(original);
    const std::string_view text = joined;
    for (const std::string_view moment : {"__DATE__", "__TIME__", "__TIMESTAMP__"}) {
      if (text.find(moment) != std::string_view::npos) files_.complete = false;
    }
    constexpr std::string_view word = "include";
    for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
      const std::string_view before = text.substr(0, text.substr(0, at).find_last_not_of(" \t") + 1);
      const bool is_test = before.ends_with("__has_");
      if (is_test || before.ends_with('#') || before.ends_with("%:") || before.ends_with("*/")) {
        read_operand(text.substr(at + word.size()), folder, is_test);
      }
    }
  }

  void include(const std::string& name, const fs::path& beside, bool quoted) {
    bool found = include_file(beside / name);
    found |= include_file(name);
    for (const fs::path& folder : folders_) found |= include_file(folder / name);
    if (found && quoted) files_.quoted_names.insert(name);
    if (!found) may_use_cuda_headers_ = true;
  }

  IncludedFiles finish() && {
    if (may_use_cuda_headers_ &&
        std::ranges::any_of(folders_, [&](auto& each) { return hides_cuda(each); })) {
      files_.complete = false;
    }
    return std::move(files_);
  }

 private:
  void read_operand(std::string_view text, const fs::path& folder, bool is_test) {
    if (text.starts_with("_next")) text.remove_prefix(5);
    const auto skip_blanks = [&] {
      text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    };
    skip_blanks();
    if (is_test) {
      if (!text.starts_with('(')) return;  // #ifdef __has_include
      text.remove_prefix(1);
      skip_blanks();
    }
    const bool quoted = text.starts_with('"');
    const std::size_t end = text.find(quoted ? '"' : '>', 1);
    if ((quoted || text.starts_with('<')) && end != std::string_view::npos) {
      include(std::string(text.substr(1, end - 1)), folder, quoted);
    } else {
      files_.complete = false;  // a macro names the file
    }
  }

  bool include_file(const fs::path& spelled) {
    std::error_code missing;
    if (!fs::is_regular_file(spelled, missing)) return false;
    // Only the folder is resolved: a link to a file includes what lies beside the link.
    const fs::path path =
        fs::canonical(fs::absolute(spelled, missing).parent_path(), missing) / spelled.filename();
    const auto [entry, is_new] = files_.texts.try_emplace(path);
    if (!is_new) return true;
    const std::ifstream file(spelled, std::ios::binary);
    if (!file) files_.complete = false;
    entry->second = (std::ostringstream() << file.rdbuf()).str();
    read(entry->second, path.parent_path());
    return true;
  }

  // A second copy of CCCL, say, which CUDA's own headers would include without our seeing it.
  bool hides_cuda(const fs::path& folder) const {
    std::error_code missing;
    for (const fs::path& cuda : cuda_folders_) {
      for (fs::directory_iterator entry(folder, missing), end; entry != end; entry.increment(missing)) {
        if (fs::exists(cuda / entry->path().filename(), missing)) return true;
      }
    }
    return false;
  }

  std::span<const fs::path> cuda_folders_;
  std::vector<fs::path> folders_;
  IncludedFiles files_;
  bool may_use_cuda_headers_ = false;
};

}  // namespace

IncludedFiles find_included_files(const Source& source, const Options& options,
                                  std::span<const fs::path> cuda_folders) {
  Scan scan(options, cuda_folders);
  const fs::path folder = fs::path(source.file_name).parent_path();
  scan.read(source.text, folder);
  for (const Header& header : source.headers) scan.read(header.text, fs::path(header.name).parent_path());
  for (const std::string& name : options.pre_includes) scan.include(name, folder, true);
  bool precompiled = false;
  for (const std::string& option : options.nvrtc) {
    scan.read(option, folder);
    precompiled |= option.find("-pch") != std::string_view::npos;
  }
  IncludedFiles files = std::move(scan).finish();
  if (precompiled) files.complete = false;
  return files;
}

}  // namespace abreast::detail
