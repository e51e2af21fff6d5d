#pragma once

#include <cstdint>

namespace abreast::detail::gate {

enum class Libraries : std::uint8_t {
  as_before,
  more,
  some_unseen,  // it may give the driver work other than through a stub, and so pass held work
};

/// At the libraries that are loaded now.
Libraries look_at_libraries();

}  // namespace abreast::detail::gate
