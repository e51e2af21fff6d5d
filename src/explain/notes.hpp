#pragma once

#include <string>
#include <vector>

#include "explain/gains.hpp"
#include "explain/note.hpp"
#include "explain/places.hpp"

namespace abreast::detail::explain {

/// What the trace lacks for this model's focus, how to record it, and what else its reader should know.
std::vector<Note> notes_on(const Model& model, const Gains& gains, bool findings_lack_places);

/// What happened before the focus.
std::string describe_start_up(const Model& model, const Places& places);

/// For a trace with no GPU work.
std::string how_to_record_the_gpu(const trace::Trace& trace);

}  // namespace abreast::detail::explain
