#include "gate/chains.hpp"

#include <bit>

namespace abreast::detail::gate {
namespace {

constexpr std::array in_order{batch, place};

std::unique_ptr<StoredGraph> chain_of(Calls calls) {
  Program program;
  for (const Held* call : calls) {
    program.add({call->operation()});
    if (program.size() > 1) program.follow({program.size() - 2});
  }
  return std::make_unique<StoredGraph>(std::move(program), CostModel{}, in_order);
}

// A repeat says least about where a loop is.
std::uint64_t rank_of_a_cut(const Held& before, const Held& after) {
  constexpr std::uint64_t scatter = 0x9E3779B97F4A7C15;
  const auto one = reinterpret_cast<std::uintptr_t>(before.shape);
  const auto other = reinterpret_cast<std::uintptr_t>(after.shape);
  if (one == other) return before.stream == after.stream ? UINT64_MAX : UINT64_MAX - 1;
  return std::rotl(one * scatter, 32) * scatter + other * scatter;
}

}  // namespace

std::size_t length_of_a_window(Calls calls) {
  std::size_t best = calls.size() / 2;
  std::uint64_t least = UINT64_MAX;
  for (std::size_t length = best; length < calls.size(); ++length) {
    const std::uint64_t rank = rank_of_a_cut(*calls[length - 1], *calls[length]);
    if (rank < least) std::tie(least, best) = std::pair(rank, length);
  }
  return best;
}

bool Chains::launch(Calls calls, bool is_beside_others, Patience patience) {
  if (calls.size() < 2) return false;
  CUstream stream = calls.front()->stream;
  key_.assign(1, reinterpret_cast<std::uintptr_t>(stream));
  for (const Held* call : calls) add_shape(key_, *call);
  const auto size = static_cast<float>(calls.size());

  std::shared_ptr<WindowGraph> entry = cache_.find(key_);
  try {
    if (!entry) {
      if (sightings_.add(key_) < costs::sightings_to_build || !credit_.allows() || !site_.is_calm(patience))
        return false;
      const Credit::Spending spending(credit_);
      entry = cache_.add(key_, std::make_shared<WindowGraph>());
      entry->build(site_, chain_of(calls), tally_);
    }
    if (!entry->graph || (is_beside_others && entry->takes_longer_than(costs::short_us * size))) return false;
    entry->is_timed = is_beside_others;
    entry->launch(site_, calls, {&stream, 1}, tally_);
  } catch (const Error&) {  // launches give the same results, and will meet a fault themselves
    entry->graph.reset();
    return false;
  }
  credit_.earn((size - 1) * (costs::driver_launch_us - costs::chained_launch_us));
  return true;
}

}  // namespace abreast::detail::gate
