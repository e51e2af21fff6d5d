#include "trace/memory_uses.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "trace/sorting.hpp"

namespace abreast::detail::trace {

void MemoryUses::add(const spool::Allocation& allocation) {
  if (allocation.address + allocation.bytes <= allocation.address) return;
  if (const Index earlier = allocation_at(allocation.address); earlier != none)
    live_.erase(allocations_[earlier].address);
  live_.erase(live_.lower_bound(allocation.address),
              live_.lower_bound(allocation.address + allocation.bytes));
  live_[allocation.address] = static_cast<Index>(allocations_.size());
  allocations_.push_back(allocation);
}

Index MemoryUses::allocation_at(std::uint64_t address) const {
  auto found = live_.upper_bound(address);
  if (found == live_.begin()) return none;
  const Index number = (--found)->second;
  return address - found->first < allocations_[number].bytes ? number : none;
}

void MemoryUses::add(spool::TextId id, std::string_view addresses) {
  Given& given = given_[id] = {std::vector<spool::Address>(addresses.size() / sizeof(spool::Address))};
  addresses.copy(reinterpret_cast<char*>(given.addresses.data()), std::span(given.addresses).size_bytes());
}

void MemoryUses::add(const spool::Arguments& arguments) {
  const auto found = given_.find(arguments.addresses);
  if (found == given_.end()) return;
  Given& given = found->second;
  if (std::exchange(given.allocations, allocations_.size()) != allocations_.size()) {
    given.pointers = static_cast<Index>(pointers_.size());
    std::vector<Pointer>& pointers = pointers_.emplace_back();
    for (const spool::Address& each : given.addresses) pointers.push_back({each, allocation_at(each.value)});
  }
  calls_.push_back({arguments.correlation, given.pointers, arguments.numbers});
}

// An allocation is cut into pieces at each address that a kernel was given in it, since a pool keeps many
// arrays in one. An operation follows the last one to write a piece that it uses, and a writer also follows
// the readers since then.
class MemoryUses::Finder {
 public:
  Finder(const MemoryUses& memory, const std::unordered_map<Name, KernelUses>& kernels)
      : memory_(memory), kernels_(kernels), allocations_(memory.allocations_.size()) {}

  void survey(const Operation& operation, const Call& call) {
    if (operation.kind != Operation::Kind::kernel ||
        !surveyed_.insert(std::uint64_t{operation.name} << 32 | call.pointers).second)
      return;
    for (const Pointer& pointer : memory_.pointers_[call.pointers]) {
      const Use use = use_of(operation, pointer);
      if (use == Use::unused || pointer.allocation == none) continue;
      Piece& piece = allocations_[pointer.allocation][pointer.value];
      if (use != Use::unstated) continue;
      const Slot slot{operation.name, pointer.parameter, pointer.offset};
      piece.has_other_slots = piece.has_other_slots || (piece.companies != 0 && piece.slot != slot);
      piece.slot = slot;
      // The same addresses come as new ones after each allocation.
      if (piece.companies == 0 || !are_same(piece.company, call.pointers)) ++piece.companies;
      piece.company = call.pointers;
    }
  }

  void add(Operation& operation, const Call& call, std::vector<Dependency>& dependencies) {
    current_ = &operation;
    earlier_.clear();
    operation.knowledge = Operation::Knowledge::effects;
    operation.kind == Operation::Kind::kernel ? add_launch(operation, call) : add_copy(operation, call);
    std::ranges::sort(earlier_);
    earlier_.erase(std::ranges::unique(earlier_).begin(), earlier_.end());
    for (const Operation* earlier : earlier_) {
      // The program itself lets two that overlap on different streams run in any order. On one stream, a
      // kernel may start early and wait for the last one's results itself.
      if (earlier != &operation && (earlier->end <= operation.start || earlier->stream == operation.stream))
        dependencies.push_back({operation.number, earlier->number});
    }
  }

 private:
  enum class Use : std::uint8_t { unused, reads, writes, unstated };
  using Slot = std::tuple<Name, std::uint32_t, std::uint32_t>;  // a kernel, a parameter and an offset

  struct Piece {
    const Operation* writer = nullptr;
    std::vector<const Operation*> readers;

    // Of the launches whose use of it is not known.
    Slot slot;
    bool has_other_slots = false;
    Index company = none;  // the last one's pointers
    std::size_t companies = 0;
  };
  using Pieces = std::map<std::uint64_t, Piece>;

  bool are_same(Index one, Index other) const {
    return std::ranges::equal(memory_.pointers_[one], memory_.pointers_[other], {}, &Pointer::value,
                              &Pointer::value);
  }

  const KernelUses& uses_of(const Operation& kernel) const {
    static const KernelUses unread;
    const auto found = kernels_.find(kernel.name);
    return found != kernels_.end() ? found->second : unread;
  }

  Use use_of(const Operation& kernel, const Pointer& pointer) const {
    const KernelUses& uses = uses_of(kernel);
    const auto found = uses.writes.find({pointer.parameter, pointer.offset});
    if (found == uses.writes.end()) return uses.is_from_ptx ? Use::unused : Use::unstated;
    return found->second ? Use::writes : Use::reads;
  }

  // One kernel gets it in one place, beside arrays that change. It might be a total, though.
  bool looks_like_an_input(const Operation& kernel, const Pointer& pointer) const {
    if (use_of(kernel, pointer) != Use::unstated) return false;
    const Piece& piece = allocations_[pointer.allocation].at(pointer.value);
    return !piece.has_other_slots && piece.companies > 1;
  }

  // As Linux's heap and mappings do. Other words are more likely pairs of integers.
  static bool lies_where_memory_is_mapped(std::uint64_t word) { return word >> 44 >= 5 && word >> 48 == 0; }

  void know_at_most(Operation::Knowledge most) { current_->knowledge = std::min(current_->knowledge, most); }

  void add_launch(Operation& kernel, const Call& call) {
    const KernelUses& uses = uses_of(kernel);
    kernel.numbers = static_cast<std::uint8_t>(call.numbers >> 24);
    if (!uses.is_from_ptx) know_at_most(Operation::Knowledge::arguments);
    if (uses.follows_pointers) know_at_most(Operation::Knowledge::partial);
    kernel.is_given_no_memory = true;
    if (uses.reads_variables || uses.writes_variables) touch(variables_, uses.writes_variables);
    const bool has_an_output =
        std::ranges::any_of(memory_.pointers_[call.pointers], [&](const Pointer& each) {
          return each.allocation != none && use_of(kernel, each) >= Use::writes &&
                 !looks_like_an_input(kernel, each);
        });
    for (const Pointer& pointer : memory_.pointers_[call.pointers]) {
      const Use use = use_of(kernel, pointer);
      if (use == Use::unused ||
          (pointer.allocation == none && use == Use::unstated && !lies_where_memory_is_mapped(pointer.value)))
        continue;
      if (pointer.allocation == none) {
        know_at_most(Operation::Knowledge::partial);
        touch(strays_[pointer.value], use != Use::reads);
        continue;
      }
      kernel.is_given_no_memory = false;
      Pieces& pieces = allocations_[pointer.allocation];
      const bool is_an_input = has_an_output && looks_like_an_input(kernel, pointer);
      if (is_an_input || pieces.size() > 1) know_at_most(Operation::Knowledge::partial);
      // Each thread uses a byte at least, which ties the slices of an array to each other.
      touch(pieces, pointer.value, kernel.size * kernel.threads, use != Use::reads && !is_an_input);
    }
  }

  void add_copy(const Operation& copy, const Call& call) {
    for (const Pointer& pointer : memory_.pointers_[call.pointers]) {
      const bool writes = pointer.parameter == 0;
      const auto to_or_from_host = writes ? Operation::Direction::download : Operation::Direction::upload;
      if (pointer.allocation != none) {
        Pieces& pieces = allocations_[pointer.allocation];
        // Pinned memory, which no kernel is given, is cut where the copies start.
        if (copy.direction == to_or_from_host || pieces.empty()) pieces[pointer.value];
        touch(pieces, pointer.value, copy.size, writes);
      } else if (copy.direction != to_or_from_host) {
        touch(variables_, writes);
      }
    }
  }

  void touch(Pieces& pieces, std::uint64_t address, std::uint64_t bytes, bool writes) {
    constexpr int most_pieces = 64;  // keeps the work linear
    auto piece = pieces.upper_bound(address);
    if (piece != pieces.begin()) --piece;
    touch(piece->second, writes);
    ++piece;
    for (int count = 1; piece != pieces.end() && piece->first - address < bytes; ++piece, ++count) {
      if (count == most_pieces) return know_at_most(Operation::Knowledge::partial);
      touch(piece->second, writes);
    }
  }

  void touch(Piece& piece, bool writes) {
    if (piece.writer != nullptr) earlier_.push_back(piece.writer);
    if (!writes) return piece.readers.push_back(current_);
    earlier_.insert(earlier_.end(), piece.readers.begin(), piece.readers.end());
    piece.readers.clear();
    piece.writer = current_;
  }

  const MemoryUses& memory_;
  const std::unordered_map<Name, KernelUses>& kernels_;
  std::vector<Pieces> allocations_;
  Pieces strays_;    // outside the recorded allocations, as another process's memory is
  Piece variables_;  // all __device__ and __constant__ variables
  std::unordered_set<std::uint64_t> surveyed_;
  Operation* current_ = nullptr;
  std::vector<const Operation*> earlier_;
};

void MemoryUses::find_dependencies(std::span<Operation> operations,
                                   const std::unordered_map<Name, KernelUses>& kernels,
                                   std::vector<Dependency>& dependencies) && {
  if (calls_.empty()) return;
  std::vector<Operation*> in_order;
  in_order.reserve(operations.size());
  for (Operation& operation : operations) in_order.push_back(&operation);
  put_in_order(in_order, &Operation::correlation);
  put_in_order(calls_, &Call::correlation);

  // A call of the CUDA runtime's that came to several of the driver's cannot be matched.
  const auto for_each_match = [&](const auto& visit) {
    auto call = calls_.begin();
    for (Operation* operation : in_order) {
      while (call != calls_.end() && call->correlation < operation->correlation) ++call;
      const auto fits = [&](auto each) {
        return each != calls_.end() && each->correlation == operation->correlation;
      };
      if (fits(call) && !fits(call + 1)) visit(*operation, *call);
    }
  };
  Finder finder(*this, kernels);
  for_each_match([&](const Operation& operation, const Call& call) { finder.survey(operation, call); });
  for_each_match([&](Operation& operation, const Call& call) { finder.add(operation, call, dependencies); });
}

}  // namespace abreast::detail::trace
