#pragma once

#include <map>
#include <string>

#include "trace/kineto_event.hpp"

namespace abreast::detail::trace {

/// JAX and TensorFlow write Chrome's format too, but with no categories, and with a kernel's shape as text.
class XlaEvents {
 public:
  void note_process(const KinetoEvent& metadata);

  /// Rewrites an event as PyTorch would have written it. Its text lasts until the next call.
  void translate(KinetoEvent& event);

 private:
  std::map<std::int64_t, std::int64_t> gpus_;  // by pid
  std::string name_;
};

}  // namespace abreast::detail::trace
