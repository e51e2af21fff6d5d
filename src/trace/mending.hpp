#pragma once

// PyTorch prints its events without a JSON library, so it writes numbers in the user's locale, and paths as
// they are.

#include <string>
#include <string_view>

namespace abreast::detail::trace {

/// An object with those of this broken one's members that can be made out. Decimal commas become points.
std::string mended_object(std::string_view text);

/// Whether the backslashes between a string's quotes stand for themselves, as in a Windows path.
bool has_plain_backslashes(std::string_view text);

}  // namespace abreast::detail::trace
