#pragma once

#include "explain/analysis.hpp"

namespace abreast::detail::explain {

std::string text_report(const Analysis& analysis, const TextStyle& style);
std::string json_report(const Analysis& analysis);
std::string html_report(const Analysis& analysis);

// The words that the terminal and the page share.

/// "up to 3.9x faster, if independent".
std::string gain_text(const Finding& finding);
/// "Each of 40 steps takes 1.20 ms, and could take 310 µs: 3.9x faster."
std::string verdict_text(const Analysis& analysis, const Verdict& verdict);
/// With its device, where there are several.
std::string one_off_text(const Analysis& analysis, const OneOffCost& cost);
/// "12 kernels in 8.5 ms; busy for 98%".
std::string figures_text(const DeviceFigures& figures);
/// "stream 7", with its process or context where the device has several.
std::string stream_label(const Model& model, Index stream);

inline constexpr std::string_view nothing_found = "No single cause costs 5% or more.";

}  // namespace abreast::detail::explain
