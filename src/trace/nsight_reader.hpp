#pragma once

#include "trace/byte_source.hpp"
#include "trace/database.hpp"
#include "trace/trace.hpp"

namespace abreast::detail::trace {

/// Reads what `nsys export --type sqlite` writes.
Trace read_nsight(Database& database, const Progress& progress);

}  // namespace abreast::detail::trace
