#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

namespace abreast::detail::ptx {

/// Where values come from. The first three are also memory that only the launch itself can see.
enum Origin : std::uint8_t {
  stack,
  shared,
  parameters,
  cudas_own,  // the heap, and a grid's barrier
  loaded,     // from memory that others can see
  merged,     // it has been where values cannot be told apart
  first_given,
};
inline constexpr std::size_t private_spaces = cudas_own;

/// Those from `first_given` on stand for words of the arguments, and for variables.
using Origins = std::bitset<256>;

/// All that a register may ever hold.
struct Value {
  Origins parts{};        // whatever went into it
  Origins bases{};        // of those, what may be the address that it is an offset from
  bool is_loose = false;  // it may have no base that is sure to be an address

  friend bool operator==(const Value&, const Value&) = default;
};

/// The first three are as in Origin.
enum class Space : std::uint8_t { stack, shared, parameters, global, generic };

/// Follows values through a kernel. Every instruction is taken to run at any time, so branches, loops and
/// other threads need no rules of their own.
class ValueFlow {
 public:
  using Id = std::uint32_t;

  ValueFlow();

  Id add(Value first = {});
  Id add_origin(std::size_t origin, bool is_sure_address);

  void copy(Id to, Id from) { rules_.push_back({Rule::copy, to, from, from}); }
  /// For a product or a shift, which is no address any more.
  void mix(Id to, Id from) { rules_.push_back({Rule::mix, to, from, from}); }
  void sum(Id to, Id one, Id other) { rules_.push_back({Rule::sum, to, one, other}); }
  /// For the compiler's own word that `from` is an address.
  void vouch(Id to, Id from) { rules_.push_back({Rule::vouch, to, from, from}); }
  void load(Id to, Id address, Space space) { rules_.push_back({Rule::load, to, address, address, space}); }
  void store(Id address, Id value, Space space) { rules_.push_back({Rule::store, 0, address, value, space}); }

  void solve();
  const Value& operator[](Id id) const { return values_[id]; }

  // These exist from the start. The contents of each private space have its own number.
  static constexpr Id escaped = private_spaces;  // all that others may have been given
  static constexpr Id constant = escaped + 1;
  static constexpr Id data = constant + 1;  // as loaded from global memory

 private:
  struct Rule {
    enum Kind : std::uint8_t { copy, mix, sum, vouch, load, store, leak };
    Kind kind = copy;
    Id to = 0;
    Id one = 0;
    Id other = 0;
    Space space = Space::generic;
  };

  void apply(const Rule& rule);
  void apply_access(const Rule& rule);
  void widen(Id id, const Value& by);

  std::vector<Value> values_;
  std::vector<Rule> rules_;
  std::vector<Id> changed_;
};

/// Whether an access in that space may reach memory that other launches see.
bool may_be_global(const Value& address, Space space);

}  // namespace abreast::detail::ptx
