#pragma once

#include "abreast/explain.hpp"
#include "explain/steps.hpp"

namespace abreast::detail::explain {

/// The operations that the options select. It may be empty.
Interval chosen_part(const Model& model, const ExplainOptions& options);

/// The longest stretch of a part from which no launches seem to be missing.
Interval longest_whole_stretch(const Model& model, Interval part);

/// The operations from `first` on, without a start-up or an ending where the trace shows one.
Interval steady_part(const Model& model, Index first, const Steps& steps);

/// The first operation after the profiler has set itself up, where that would distort the findings; else 0.
Index end_of_profiler_start_up(const Model& model);

/// The error for options that select nothing in a trace, with what they could have been.
std::string why_nothing_was_chosen(const trace::Trace& trace, const ExplainOptions& options);

}  // namespace abreast::detail::explain
