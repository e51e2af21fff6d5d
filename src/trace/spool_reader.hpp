#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "spool/records.hpp"
#include "trace/byte_source.hpp"
#include "trace/memory_uses.hpp"
#include "trace/trace.hpp"

namespace abreast::detail::trace {

struct Frame {
  std::string file;
  std::uint64_t offset = 0;

  friend auto operator<=>(const Frame&, const Frame&) = default;
};
using Stack = std::vector<Frame>;

struct PythonLine {
  std::string file;
  std::string function;
  int line = 0;
};

/// What only the recorded program's own files can tell.
class ProgramFiles {
 public:
  virtual ~ProgramFiles() = default;

  /// Each stack's place in the program. The kernels' symbols are also those of their launching stubs.
  virtual std::vector<std::string> places(std::span<const Stack> stacks,
                                          const std::set<std::string>& kernels) = 0;

  /// By their symbols. Their PTX is looked for in the files that launched them.
  virtual std::map<std::string, KernelUses> uses(std::span<const Stack> stacks,
                                                 const std::set<std::string>& kernels,
                                                 int compute_capability) = 0;

  /// An ApiCall's `repeated`, for frames that come innermost first.
  virtual std::string repeated(std::span<const PythonLine> frames) = 0;
};

struct Spooled {
  Trace trace;
  std::vector<std::uint32_t> nodes;               // by an operation's `number`
  std::unordered_map<spool::TextId, Name> texts;  // the last spool's
};

bool is_spool(const std::filesystem::path& file);

/// Joins the spools of one recording. Without `program`, native calls have no sites and kernels no effects.
Spooled read_spools(std::span<const std::filesystem::path> files, const Progress& progress,
                    ProgramFiles* program = nullptr);

}  // namespace abreast::detail::trace
