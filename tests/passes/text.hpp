#pragma once

#include <string>
#include <string_view>

#include "program/program.hpp"

namespace abreast::detail {

/// Reads the nodes that a Program prints. Any name is a kernel, with room for 100 launches in a batch, but
/// `plain` cannot be batched or fused. `meets` has a barrier, and `large` takes 1,000 bytes of arguments.
Program parse(std::string_view text);

std::string text_of(const Program& program);

/// Without the indentation and the empty lines.
std::string tidy(std::string_view text);

}  // namespace abreast::detail
