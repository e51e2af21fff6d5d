#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cpu/tokens.hpp"

namespace abreast::detail::cpu {

/// Text to put after a source, before preprocessing, that asks translate() for these template kernels.
std::string request_instantiations(std::span<const std::string> instantiations);

/// Turns preprocessed CUDA C++ into plain C++ that exports its kernels and variables. Every line keeps its
/// number.
std::string translate(std::string_view preprocessed, const Tokens& tokens);

}  // namespace abreast::detail::cpu
