#pragma once

#include <string>
#include <vector>

namespace abreast::detail {

/// The `abreast` command. Returns its exit status: 2 for input that it cannot use.
int run_command(std::vector<std::string> arguments);

}  // namespace abreast::detail
