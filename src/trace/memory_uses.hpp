#pragma once

#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "spool/records.hpp"
#include "trace/trace.hpp"

namespace abreast::detail::trace {

/// What a kernel's PTX, or else the types in its symbol, show that it does with memory.
struct KernelUses {
  bool is_from_ptx = false;
  /// Whether it writes there, by parameter and offset. With PTX, it uses no address that is not here.
  std::map<std::pair<std::uint32_t, std::uint32_t>, bool> writes{};
  bool reads_variables = true;
  bool writes_variables = false;
  bool follows_pointers = false;  // that it loads
};

/// The addresses that one process gave its operations, from which their dependencies follow.
class MemoryUses {
 public:
  // In the spool's order.
  void add(const spool::Allocation& allocation);
  void add(spool::TextId id, std::string_view addresses);
  void add(const spool::Arguments& arguments);

  bool is_empty() const { return calls_.empty(); }

  /// `operations` are the process's. Their `number`s name them in `dependencies`.
  void find_dependencies(std::span<Operation> operations, const std::unordered_map<Name, KernelUses>& kernels,
                         std::vector<Dependency>& dependencies) &&;

 private:
  class Finder;

  struct Pointer : spool::Address {
    Index allocation = none;
  };
  struct Given {
    std::vector<spool::Address> addresses;
    std::size_t allocations = SIZE_MAX;  // how many there had been when `pointers` was made
    Index pointers = none;
  };
  struct Call {
    std::uint32_t correlation = 0;
    Index pointers = none;
    std::uint32_t numbers = 0;
  };

  Index allocation_at(std::uint64_t address) const;

  std::vector<spool::Allocation> allocations_;
  std::map<std::uint64_t, Index> live_;  // by their addresses
  std::unordered_map<spool::TextId, Given> given_;
  std::vector<std::vector<Pointer>> pointers_;
  std::vector<Call> calls_;
};

}  // namespace abreast::detail::trace
