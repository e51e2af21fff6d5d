#pragma once

#include "program/step.hpp"

namespace abreast::detail {

/// A CUDA graph that another library captures, and then replays by itself.
class ForeignGraph {
 public:
  virtual ~ForeignGraph() = default;

  /// Adds a Launch, a Copy or a Fill, through a stream that is being captured into it.
  virtual void add(const Work& work, Stream stream) = 0;

  /// Makes what is next added through one of its streams follow what has been added through another.
  virtual void order(Stream earlier, Stream later) = 0;

  /// Whether the library has destroyed it, and its last replay has finished.
  virtual bool is_gone() const = 0;
};

}  // namespace abreast::detail
