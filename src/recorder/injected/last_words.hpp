#pragma once

namespace abreast::detail::recorder {

/// Has `say` called at exit, at _exit, and before a signal that the program does not handle ends it. It must
/// be safe in a signal handler.
void before_the_end(void (*say)());

}  // namespace abreast::detail::recorder
