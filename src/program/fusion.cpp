#include "program/fusion.hpp"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <tuple>

namespace abreast::detail {
namespace {

constexpr std::uint32_t warp_size = 32;
constexpr std::uint32_t most_threads = 1024;

constexpr std::uint32_t round_up(std::size_t size, std::uint32_t step) {
  return static_cast<std::uint32_t>((size + step - 1) / step * step);
}

auto rank(const Fusion::Stage& stage) {
  return std::tie(stage.kernel->description.symbol, stage.block.x, stage.block.y, stage.block.z);
}

}  // namespace

FusedLayout::FusedLayout(std::uint32_t arguments_size, std::uint32_t arguments_alignment)
    : stage_offset(round_up(arguments_size, sizeof(std::uint16_t))),
      record_size(round_up(stage_offset + sizeof(std::uint16_t), arguments_alignment)) {}

std::uint32_t FusedLayout::first_record(std::size_t chains) {
  return round_up(chains * sizeof(std::uint16_t), alignment);
}

std::optional<Fusion> Fusion::of(const Launch& launch) {
  using enum Fusability::Block;
  const Fusability::Block needed = launch.kernel->fusability.block;
  const bool has_whole_rows = launch.block.x % warp_size == 0 || launch.block.x == launch.block.count();
  if (needed == none || (needed == own_in_whole_rows && !has_whole_rows) || launch.grid != Dim3{} ||
      launch.cooperative)
    return std::nullopt;
  return Fusion({launch.kernel, launch.block});
}

bool Fusion::absorb(const Fusion& other) {
  const auto is_here = [&](const Stage& stage) { return std::ranges::count(stages_, stage) != 0; };
  if (std::ranges::all_of(other.stages_, is_here)) return true;

  std::vector<Stage> all = stages_;
  std::ranges::remove_copy_if(other.stages_, std::back_inserter(all), is_here);
  const Dim3 block(std::max(block_.x, other.block_.x), std::max(block_.y, other.block_.y),
                   std::max(block_.z, other.block_.z));
  const auto fits = [&](const Stage& stage) {
    const Fusability& needs = stage.kernel->fusability;
    return needs.assembler_options == all.front().kernel->fusability.assembler_options &&
           (needs.block == Fusability::Block::any || stage.block == block);
  };
  if (all.size() > costs::most_fused_stages || block.count() > most_threads ||
      !std::ranges::all_of(all, fits))
    return false;
  std::ranges::stable_sort(all, {}, rank);
  stages_ = std::move(all);
  block_ = block;
  return true;
}

FusedLayout Fusion::layout() const {
  std::uint32_t size = 0;
  std::uint32_t alignment = 1;
  for (const Stage& stage : stages_) {
    size = std::max(size, stage.kernel->description.signature.size);
    alignment = std::max(alignment, stage.kernel->fusability.arguments_alignment);
  }
  return {size, alignment};
}

void Fusion::fill(std::span<std::byte> table, std::span<const Launch* const> members,
                  std::span<const std::uint32_t> chain_sizes) const {
  const FusedLayout own = layout();
  assert(table.size() >= FusedLayout::table_size && members.size() <= own.capacity(chain_sizes.size()));
  const auto put = [&](std::size_t place, std::size_t number) {
    const auto bits = static_cast<std::uint16_t>(number);
    std::memcpy(&table[place], &bits, sizeof bits);
  };
  std::size_t record = FusedLayout::first_record(chain_sizes.size());
  for (std::size_t chain = 0; chain < chain_sizes.size(); ++chain) {
    put(chain * sizeof(std::uint16_t), record);
    for (std::size_t step = 0; step < chain_sizes[chain]; ++step, record += own.record_size) {
      const Launch& launch = *members[step];
      const auto stage = std::ranges::find(stages_, Stage{launch.kernel, launch.block}) - stages_.begin();
      std::ranges::copy(launch.arguments, &table[record]);
      put(record + own.stage_offset,
          static_cast<std::size_t>(stage) + (step == 0 ? FusedLayout::starts_a_chain : 0));
    }
    members = members.subspan(chain_sizes[chain]);
  }
  put(record + own.stage_offset, FusedLayout::starts_a_chain);
}

}  // namespace abreast::detail
