#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace abreast::detail::recorder {

/// Who wrote a Python file. A call is blamed on the first of these that its stack has.
enum class Author : std::uint8_t { user, package, gpu_library };

Author author_of(std::string_view path);

/// The calling thread's innermost line of the user's own Python, as "path:41". Empty where there is none.
std::string users_line();

}  // namespace abreast::detail::recorder
