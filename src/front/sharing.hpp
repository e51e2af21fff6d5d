#pragma once

// Memory that another library uses too, on streams of its own.

#include <memory>
#include <optional>

#include "front/storage.hpp"

namespace abreast::detail {

/// From the number that the array and stream protocols use. 2 is the calling thread's default stream, but
/// another thread may issue the task. The legacy one covers it.
inline Stream stream_numbered(std::uintptr_t number) {
  return number <= 2 ? nullptr : reinterpret_cast<Stream>(number);
}

/// Gives `foreign` a Storage that keeps `owner`. Throws ArgumentError, naming the task and the operand, if
/// the device cannot reach the memory. The caller says in the Storage which streams its tasks are to be
/// ordered with.
View borrow(Core& core, View foreign, std::shared_ptr<const void> owner, std::string_view task, Via via);

/// Later tasks follow what the other library has queued now. From then on only the runtime orders the array,
/// unless it is a part of a larger one.
void take_over(const View& array);

struct Consumer {
  std::optional<Stream> stream{};
  bool ignores_streams = false;  // it works on a stream that it does not name, so the host must wait
};

enum class Ready : std::uint8_t { on_the_default_stream, where_it_is_used };

/// Makes the consumer and the libraries' current streams follow the array's tasks, and later tasks follow
/// those streams. Inside a task the consumer follows the task's stream, and an array that the task does not
/// declare throws StateError.
Ready export_array(const View& array, Consumer consumer);

}  // namespace abreast::detail
