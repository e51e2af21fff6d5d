#include "engine/task_table.hpp"

#include <algorithm>
#include <iterator>

#include "abreast/error.hpp"

namespace abreast::detail {

std::vector<TaskId> TaskTable::all() const {
  std::vector<TaskId> ids;
  std::ranges::copy_if(live_, std::back_inserter(ids), [](TaskId id) { return id != 0; });
  return ids;
}

void TaskTable::remove_finished(std::vector<TaskId>& list) const {
  std::erase_if(list, [&](TaskId id) { return !contains(id); });
  list.reserve(2 * list.size());
}

void TaskTable::grow() {
  const std::size_t first = live_.size();
  if (first + chunk_size > std::size_t{1} << slot_bits) {
    throw OutOfMemory("16 million tasks are unfinished, which is the limit. Wait for some of them first.");
  }
  chunks_.push_back(std::make_unique<std::array<TaskRecord, chunk_size>>());
  live_.resize(first + chunk_size);
  for (std::size_t slot = live_.size(); slot-- > first;) unused_.push_back(slot);
}

}  // namespace abreast::detail
