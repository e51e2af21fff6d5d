#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "spool/records.hpp"
#include "trace/byte_source.hpp"
#include "trace/trace.hpp"

namespace abreast::detail::trace {

struct Frame {
  std::string file;
  std::uint64_t offset = 0;

  friend auto operator<=>(const Frame&, const Frame&) = default;
};
using Stack = std::vector<Frame>;

/// Gives each stack's place in the program. The kernels' symbols are also those of their launching stubs.
using Locate =
    std::function<std::vector<std::string>(std::span<const Stack>, const std::set<std::string>& kernels)>;

struct Spooled {
  Trace trace;
  std::vector<std::uint32_t> nodes;               // by an operation's `number`
  std::unordered_map<spool::TextId, Name> texts;  // the last spool's
};

bool is_spool(const std::filesystem::path& file);

/// Joins the spools of one recording. Without `locate`, native calls have no sites.
Spooled read_spools(std::span<const std::filesystem::path> files, const Progress& progress,
                    const Locate& locate = {});

}  // namespace abreast::detail::trace
