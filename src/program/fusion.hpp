#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "program/operation.hpp"

namespace abreast::detail {

/// A fused kernel's one parameter. It starts with 16 bits for each chain, which are the place of its first
/// record. A record is a launch's arguments, then 16 bits for its stage. One more record ends the last chain.
struct FusedLayout {
  static constexpr std::uint32_t table_size = 32752;  // the driver takes 32,764 bytes
  static constexpr std::uint32_t alignment = 16;
  static constexpr std::uint16_t starts_a_chain = 0x8000;  // added to the stage

  /// For the largest arguments of any stage, and the strictest alignment.
  FusedLayout(std::uint32_t arguments_size, std::uint32_t arguments_alignment);

  static std::uint32_t first_record(std::size_t chains);
  /// How many launches fit, in all.
  std::uint32_t capacity(std::size_t chains) const {
    return (table_size - first_record(chains)) / record_size - 1;
  }

  std::uint32_t stage_offset;
  std::uint32_t record_size;
};

/// A kernel that runs a chain of one-block launches in each of its own blocks, with a barrier between them.
/// Each launch is of one of its stages.
class Fusion {
 public:
  struct Stage {
    const DeviceKernel* kernel = nullptr;
    Dim3 block{};

    friend bool operator==(const Stage&, const Stage&) = default;
  };

  /// Nothing where the launch cannot be fused.
  static std::optional<Fusion> of(const Launch& launch);

  /// Takes the other's stages too, if one kernel can run them all.
  bool absorb(const Fusion& other);

  /// In an order that is the same in every run, for the disk cache.
  std::span<const Stage> stages() const { return stages_; }
  /// Each stage's fits inside it.
  Dim3 block() const { return block_; }
  FusedLayout layout() const;

  /// `members` holds one chain after another. Padding and unused records are left as they were.
  void fill(std::span<std::byte> table, std::span<const Launch* const> members,
            std::span<const std::uint32_t> chain_sizes) const;

  friend bool operator==(const Fusion&, const Fusion&) = default;

 private:
  explicit Fusion(Stage only) : stages_{only}, block_(only.block) {}

  std::vector<Stage> stages_;
  Dim3 block_;
};

}  // namespace abreast::detail
