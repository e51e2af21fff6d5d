#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cpu/tokens.hpp"

namespace abreast::detail::cpu {

/// Text to put after a source, before preprocessing, that asks translate() for these template kernels.
std::string request_instantiations(std::span<const std::string> instantiations);

/// A source is built twice if some of its kernels need their warps to run in step, so that the rest stay
/// fast. Both texts export everything, and say which of them each kernel and variable is to be taken from.
struct Translation {
  std::string plain;
  std::string in_step;  // empty where no kernel needs it
};

/// Turns preprocessed CUDA C++ into plain C++ that exports its kernels and variables. Every line keeps its
/// number.
Translation translate(std::string_view preprocessed, const Tokens& tokens);

}  // namespace abreast::detail::cpu
