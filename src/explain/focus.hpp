#pragma once

#include "abreast/explain.hpp"
#include "explain/model.hpp"

namespace abreast::detail::explain {

/// The operations that the options select. It may be empty.
Interval chosen_part(const Model& model, const ExplainOptions& options);

/// The longest stretch of a part from which no launches seem to be missing.
Interval longest_whole_stretch(const Model& model, Interval part);

/// The first operation of the steady state, or `first` where the trace shows no start-up after that one.
Index end_of_start_up(const Model& model, Index first);

/// The first operation after the profiler has set itself up, where that would distort the findings; else 0.
Index end_of_profiler_start_up(const Model& model);

/// The error for options that select nothing in a trace, with what they could have been.
std::string why_nothing_was_chosen(const trace::Trace& trace, const ExplainOptions& options);

}  // namespace abreast::detail::explain
