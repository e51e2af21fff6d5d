#pragma once

// What other languages need to wait in their own ways.

#include <memory>

#include "abreast/host_task.hpp"

namespace abreast::detail {

/// Calls `notify` on a thread of the runtime's once the task is done, or the device dead. It must not block.
void when_done(const Task& task, Body notify);

/// Drops `owner` on a user's thread, once the task has finished.
void keep_until(const Task& task, std::shared_ptr<const void> owner);

/// Waits only for the tasks that write the array.
void wait_to_read(const View& array);

/// Runs the host tasks that are ready on this thread's own queues.
void run_caller_tasks();

/// Learns how far every device has got. It starts and runs nothing.
void poll_devices();

}  // namespace abreast::detail
