#pragma once

#include <vector>

#include "explain/model.hpp"

namespace abreast::detail::explain {

/// What a thread was doing from `from` to `to`, as stretches that do not overlap: its innermost annotations,
/// or its outermost operators. At most the first `most`.
std::vector<trace::HostRange> doings_of(const trace::Trace& trace, Index thread, trace::HostRange::Kind kind,
                                        Us from, Us to, std::size_t most);

}  // namespace abreast::detail::explain
