#pragma once

#include <algorithm>
#include <vector>

namespace abreast::detail::trace {

/// A stable sort by a key, which costs little for events that come in order, as most do.
template <class Item, class Key>
void put_in_order(std::vector<Item>& items, const Key& key) {
  if (!std::ranges::is_sorted(items, {}, key)) std::ranges::stable_sort(items, {}, key);
}

}  // namespace abreast::detail::trace
