#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "program/operation.hpp"

namespace abreast::detail::watch {

/// The part of an operation that may hold addresses: a launch's arguments, or the ends of a copy or a fill.
class Words {
 public:
  static constexpr std::uint32_t size_of_one = sizeof(std::uint64_t);

  void read(const Operation& operation);

  /// The operation that was read, with these words. It is valid until they next change.
  Operation written() const;

  std::uint32_t bytes() const { return static_cast<std::uint32_t>(bytes_.size()); }

  /// Bytes past the end count as 0.
  std::uint64_t at(std::uint32_t offset, std::uint32_t size = size_of_one) const {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes_[offset], std::min(size, bytes() - offset));
    return word;
  }
  void set(std::uint32_t offset, std::uint64_t word, std::uint32_t size = size_of_one) {
    std::memcpy(&bytes_[offset], &word, size);
  }

 private:
  Operation operation_;
  std::vector<std::byte> bytes_;
};

}  // namespace abreast::detail::watch
