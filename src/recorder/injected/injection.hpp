#pragma once

#include "recorder/spool_writer.hpp"

namespace abreast::detail::recorder {

/// This process's spool, which the first call makes. Null where it is not being recorded.
SpoolWriter* injected_spool() noexcept;

}  // namespace abreast::detail::recorder
