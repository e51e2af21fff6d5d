#pragma once

#include <cuda.h>

#include <boost/container/small_vector.hpp>
#include <span>

#include "shortcut/facts.hpp"
#include "system/gate_interface.hpp"

namespace abreast::shortcut {

/// As `SHAPE` in _run_shortcuts.py packs it.
struct Shape {
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  unsigned shared_bytes = 0;
  CUstream stream = nullptr;

  friend bool operator==(const Shape&, const Shape&) = default;
};

/// All that the driver is told of a launch. Each argument lies at a multiple of its size, up to 8.
struct PackedLaunch {
  /// False where the value does not suit this code of Python's struct module.
  bool add_number(char code, nb::handle value);
  /// The same for a NumPy scalar whose own code that is.
  bool add_scalar(char code, nb::handle value);
  void add_words(std::string_view words) { add(words.data(), words.size(), sizeof(void*)); }

  CUresult make();

  CUfunction function = nullptr;
  Shape shape;
  boost::container::small_vector<char, 512> arguments;

 private:
  void add(const void* bytes, std::size_t size, std::size_t alignment);
};

/// Notes what its thread asks of the driver while it lives.
class Witness final : detail::GateObserver {
 public:
  Witness() : outer_(detail::find_gate()->set_observer(this)) {}
  ~Witness() { detail::find_gate()->set_observer(outer_); }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;

  /// Null unless that was one plain launch, and nothing else.
  const PackedLaunch* only_launch() const {
    return calls_ == 1 && launch_.function != nullptr ? &launch_ : nullptr;
  }

 private:
  void before(const Call& call) noexcept override;

  GateObserver* outer_;
  int calls_ = 0;
  PackedLaunch launch_;
};

CUcontext current_context();

}  // namespace abreast::shortcut
