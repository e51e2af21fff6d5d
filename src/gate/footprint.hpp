#pragma once

#include <unordered_map>

#include "calls/kinds.hpp"
#include "gate/window_graph.hpp"

namespace abreast::detail::gate {

/// Which of a window's calls share a stream, and which share an allocation. Both are numbered as they first
/// come, so windows on other arrays may have the same footprint, and share a graph.
class Footprint {
 public:
  explicit Footprint(const Driver& driver) : driver_(driver) {}

  /// False where the streams cannot share a graph.
  bool read(Calls calls);

  const GraphKey& key() const { return key_; }
  std::span<const CUstream> streams() const { return streams_; }

  /// The calls, with no edges yet. Each stream has addresses of its own, since the program left them
  /// unordered.
  Program program(Calls calls);

  void forget(calls::Changes changes, void* object);

 private:
  struct Numbered {
    std::uint32_t number = 0;
    std::uint64_t reading = 0;  // in which it was given that
  };
  struct Queue : Numbered {
    int priority = 0;
  };
  struct Allocation : Numbered {
    bool is_plain = false;
    CUdeviceptr ending_here = 0;  // the start of another
  };
  struct Found {
    CUdeviceptr start = 0;
    bool is_plain = false;
  };

  const Queue& stream_of(const Held& call);
  template <class Take>
  bool for_each_touch(const Held& call, const Take& take);
  const Allocation* numbered(CUdeviceptr address);
  Found allocation_at(CUdeviceptr address) const;

  const Driver& driver_;
  std::unordered_map<CUstream, Queue> by_stream_;
  std::unordered_map<CUdeviceptr, Allocation> by_address_;
  std::uint64_t readings_ = 0;
  std::uint32_t allocations_ = 0;
  std::vector<CUstream> streams_;
  GraphKey key_;
};

}  // namespace abreast::detail::gate
