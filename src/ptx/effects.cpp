#include "ptx/effects.hpp"

#include <algorithm>

#include "ptx/flow_reader.hpp"

namespace abreast::detail::ptx {
namespace {

constexpr std::size_t most_argument_bytes = 32764;  // the driver's limit

// All that comes too late for an origin of its own shares this one.
constexpr std::size_t last_origin = Origins().size() - 1;

// What was done with each origin.
struct Uses {
  Use of(std::size_t origin) const {
    if (written[origin] && origin != last_origin) return Use::written;
    if (maybe_written[origin]) return Use::maybe_written;
    return read[origin] ? Use::read : Use::none;
  }

  void add(const Value& address, Space space, Use use) {
    if (!may_be_global(address, space) && space != Space::generic) return;
    (use == Use::read ? read : maybe_written) |= address.parts;
    if (!may_be_global(address, space)) return;
    if (use == Use::written && address.bases.count() == 1 && !address.parts[merged]) written |= address.bases;
    if (address.is_loose) addresses |= address.bases;
    if (is_made_up(address) || (address.is_loose && address.bases[loaded]))
      elsewhere = std::max(elsewhere, std::min(use, Use::maybe_written));
  }

  // A grid's barrier is put together from two registers.
  static bool is_made_up(const Value& address) {
    return address.bases.none() && address.is_loose && address.parts != Origins().set(cudas_own);
  }

  Origins read;
  Origins maybe_written;
  Origins written;
  Origins addresses;
  Use elsewhere = Use::none;
};

Uses uses_in(const Accesses& accesses, const ValueFlow& flow) {
  Uses uses;
  for (const auto [address, space] : accesses.reads) uses.add(flow[address], space, Use::read);
  for (const auto [address, space] : accesses.writes) uses.add(flow[address], space, Use::written);
  for (const ValueFlow::Id address : accesses.vouched) {
    uses.addresses |= flow[address].bases;
    if (Uses::is_made_up(flow[address])) uses.elsewhere = Use::maybe_written;
  }
  if (accesses.prints) {
    uses.read |= flow[stack].parts;
    uses.addresses |= flow[stack].bases;
  }
  uses.maybe_written |= flow[ValueFlow::escaped].parts;
  if (accesses.is_partial) uses.addresses |= flow[ValueFlow::escaped].bases;
  return uses;
}

}  // namespace

std::optional<Effects> effects_of(const Module& module, const Reach& reach) {
  const Function& kernel = *reach.functions.front();
  const std::vector<KernelParameter>& parameters = kernel.parameters;
  std::size_t bytes = 0;
  for (const KernelParameter& parameter : parameters) bytes += parameter.size;
  if (bytes > most_argument_bytes || !module.has_64_bit_addresses()) return std::nullopt;

  std::size_t next_origin = first_given;
  const auto new_origin = [&] { return std::min(next_origin++, last_origin); };
  ValueFlow flow;
  Given given;

  // Plain pointers come first, so that a large table does not take all the origins.
  std::vector<std::size_t> plain_origins(parameters.size());
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    if (parameters[index].size == sizeof(void*)) plain_origins[index] = new_origin();
  }
  std::vector<std::size_t> variable_origins;
  for (const Variable* variable : reach.variables) {
    const Origin own_space = variable->space == ".shared" ? shared : stack;
    const std::size_t origin =
        is_one_of(variable->space, ".shared .local") ? std::size_t{own_space} : new_origin();
    variable_origins.push_back(origin);
    given.variables[variable] = flow.add_origin(origin, true);
  }
  Effects effects;
  std::vector<std::size_t> word_origins;
  for (std::uint32_t index = 0; index < parameters.size(); ++index) {
    if (parameters[index].size < sizeof(void*)) {
      given.first_words.push_back(flow.add(flow[ValueFlow::constant]));
      continue;
    }
    for (std::uint32_t offset = 0; offset < parameters[index].size; offset += sizeof(void*)) {
      effects.words.push_back({index, offset});
      word_origins.push_back(plain_origins[index] != 0 ? plain_origins[index] : new_origin());
      const ValueFlow::Id word = flow.add_origin(word_origins.back(), false);
      if (offset == 0) given.first_words.push_back(word);
    }
  }

  const Accesses accesses = read_flow(module, kernel, given, flow);
  flow.solve();
  const Uses uses = uses_in(accesses, flow);
  effects.elsewhere = uses.elsewhere;
  effects.is_partial = accesses.is_partial;
  for (std::size_t index = 0; index < effects.words.size(); ++index) {
    effects.words[index].use = uses.of(word_origins[index]);
    effects.words[index].is_address = uses.addresses[word_origins[index]];
  }
  // Another variable may hold its address, and unknown code may name it.
  const Use least = std::max(Use::read, effects.is_partial ? Use::maybe_written : effects.elsewhere);
  for (std::size_t index = 0; index < reach.variables.size(); ++index) {
    const Variable& variable = *reach.variables[index];
    if (!holds_state(variable)) continue;
    const Use use =
        variable.space == ".const" ? Use::read : std::max(least, uses.of(variable_origins[index]));
    effects.variables.push_back({variable.name, use});
  }
  return effects;
}

}  // namespace abreast::detail::ptx
