#pragma once

namespace abreast::testing {

/// A sanitizer makes long sweeps up to twenty times as slow, so there they take one case in this many.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr int thinning = 5;
#else
inline constexpr int thinning = 1;
#endif

}  // namespace abreast::testing
