#pragma once

#include <array>
#include <span>

#include "recorder/cupti_clock.hpp"

namespace abreast::detail::recorder {

/// CUPTI also reports those of these that exist already.
inline constexpr std::array resource_kinds{CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONTEXT,
                                           CUPTI_ACTIVITY_KIND_STREAM};

/// Not CUPTI_ACTIVITY_KIND_KERNEL, which makes kernels run one at a time.
inline constexpr std::array work_kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                       CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
                                       CUPTI_ACTIVITY_KIND_OVERHEAD};

/// Adds the records in one of CUPTI's buffers to the spool. From 12.1 on, CUPTI has only added fields to the
/// ends of these records, and one that it added is read only if this version has it.
void add_activities(const Cupti& cupti, std::span<std::uint8_t> buffer, SpoolWriter& spool,
                    const CuptiClock& clock);

}  // namespace abreast::detail::recorder
