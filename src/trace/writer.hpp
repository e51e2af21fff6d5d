#pragma once

#include <array>
#include <filesystem>
#include <string_view>

#include "trace/trace.hpp"

namespace abreast::detail::trace {

/// Raise it with any change that an older reader would misread, and keep a file of each in the tests.
inline constexpr int format_version = 1;

/// By StreamFacts::Kind.
inline constexpr std::array<std::string_view, 4> stream_flags{"", "blocking", "non-blocking",
                                                              "legacy default"};

/// By Operation::Knowledge.
inline constexpr std::array<std::string_view, 4> kinds_of_knowledge{"", "partial", "arguments", "effects"};

/// Throws ArgumentError where `write_trace` would destroy a file that is no trace.
void check_may_write_over(const std::filesystem::path& path);

/// Writes Chrome trace JSON, gzipped if the name ends in .gz. A file that is there is replaced only by a
/// whole one. Throws ArgumentError.
void write_trace(const Trace& trace, const std::filesystem::path& path);

}  // namespace abreast::detail::trace
