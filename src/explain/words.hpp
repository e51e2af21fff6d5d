#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace abreast::detail::explain {

/// "690 µs", "8.35 ms", "12.9 s".
std::string time_text(double microseconds);

/// "1 kernel", "6,400 kernels", "2 copies".
std::string counted(std::size_t count, std::string_view noun);

std::string percent(double part, double whole);

/// At most `most` bytes and an ellipsis, cut between characters.
std::string clipped(std::string_view text, std::size_t most);

/// A C++ kernel's name without its result, namespaces, template arguments and parameters.
std::string short_name(std::string_view kernel);

}  // namespace abreast::detail::explain
