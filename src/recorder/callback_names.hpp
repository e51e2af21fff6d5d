#pragma once

#include <string_view>

#include "loader/cupti.hpp"

namespace abreast::detail::recorder {

inline constexpr CUpti_CallbackId most_callbacks = 2048;

/// Calls `visit(id, name)` for each function of a domain, with its suffixes, as in "cuMemcpyHtoD_v2_ptds".
/// Going by names finds a later CUPTI's new versions of a function too.
template <class Visit>
void for_each_callback(const Cupti& cupti, CUpti_CallbackDomain domain, const Visit& visit) {
  for (CUpti_CallbackId id = 1; id < most_callbacks; ++id) {
    const char* given = nullptr;
    if (cupti.callback_name(domain, id, &given) != CUPTI_SUCCESS || given == nullptr) continue;
    std::string_view name = given;
    while (name.starts_with('_')) name.remove_prefix(1);
    visit(id, name);
  }
}

}  // namespace abreast::detail::recorder
