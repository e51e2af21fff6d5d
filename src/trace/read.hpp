#pragma once

#include <filesystem>

#include "trace/byte_source.hpp"
#include "trace/trace.hpp"

namespace abreast::detail::trace {

/// Chooses the reader by the file's content. Throws TraceError, whose message begins with the path.
Trace read_trace(const std::filesystem::path& path, const Progress& progress);

/// The path as one printable word of a command.
std::string for_a_shell(const std::filesystem::path& path);

}  // namespace abreast::detail::trace
