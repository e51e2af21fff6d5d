#pragma once

#include <iosfwd>
#include <span>
#include <string>
#include <string_view>

#include "program/program.hpp"

namespace abreast::detail {

/// A line for each node, with all that passes read and write, and then one for each step.
std::ostream& operator<<(std::ostream& out, const Program& program);

/// A line of a schedule, as users see it. `first` is the step's first member, and `reasons` its waits'.
std::string describe(const Step& step, const Node& first, std::string_view name, Verdict verdict,
                     std::span<const Via> reasons);

/// "2 tasks in 1 step".
std::string describe_size(std::size_t tasks, std::size_t steps);

/// The lines of a program that has been placed.
std::string describe_steps(const Program& program);

/// Where one chain has over half of the tasks, a sentence that names what most often links it. Else it is
/// empty.
std::string why_in_turn(const Program& program);

}  // namespace abreast::detail
