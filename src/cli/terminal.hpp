#pragma once

#include "abreast/explain.hpp"

namespace abreast::detail {

/// Colour and width, if the descriptor is a terminal's.
TextStyle style_for(int descriptor);

}  // namespace abreast::detail
