#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <unordered_map>
#include <vector>

namespace abreast::shortcut {

namespace nb = nanobind;

/// What a launch needs of an array, a stream or a kernel, as `Facts` in _run_shortcuts.py gives it.
struct Facts {
  std::uint64_t kind = 0;
  std::string data;
  std::vector<std::pair<nb::object, nb::object>> guards;  // attributes, and what they were
  nb::object launches;
  nb::object must_be_empty;
  nb::object weak_reference;
  mutable nb::object last_key{};  // into `launches`, which keeps its hash

  bool still_hold(nb::handle object) const;
};

/// Asks Python once for each object, and forgets the answer when the object dies. Every call needs the GIL.
class FactsByObject {
 public:
  explicit FactsByObject(nb::object describe) : describe_(std::move(describe)) {}

  /// Null where Python has none. They last while the object lives and `questions` stays the same.
  const Facts* of(nb::handle object);
  std::uint64_t questions() const { return questions_; }

 private:
  const Facts* ask_for(nb::handle object);

  nb::object describe_;
  std::unordered_map<PyObject*, Facts> known_;
  std::uint64_t questions_ = 0;
};

}  // namespace abreast::shortcut
