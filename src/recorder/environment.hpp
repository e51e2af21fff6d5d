#pragma once

namespace abreast::detail::recorder {

/// How `abreast profile` tells the injected library where to write, and which CUPTI to use.
inline constexpr const char* folder_variable = "ABREAST_RECORD_TO";
inline constexpr const char* cupti_variable = "ABREAST_RECORD_WITH";

}  // namespace abreast::detail::recorder
