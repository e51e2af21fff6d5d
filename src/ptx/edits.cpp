#include "ptx/edits.hpp"

#include <algorithm>
#include <utility>

namespace abreast::detail::ptx {

std::string Edits::apply(std::string_view part) {
  if (std::exchange(sorted_, edits_.size()) != edits_.size())
    std::ranges::stable_sort(edits_, {}, [](const Edit& edit) { return std::pair(edit.begin, edit.end); });
  std::string result;
  const char* copied = part.data();
  const char* const end = part.data() + part.size();
  for (auto edit = std::ranges::lower_bound(edits_, copied, {}, &Edit::begin);
       edit != edits_.end() && edit->end <= end; ++edit) {
    result.append(copied, edit->begin).append(edit->text);
    copied = edit->end;
  }
  return result.append(copied, end);
}

}  // namespace abreast::detail::ptx
