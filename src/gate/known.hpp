#pragma once

#include <boost/container_hash/hash.hpp>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "calls/kinds.hpp"
#include "gate/call.hpp"
#include "loader/driver.hpp"

namespace abreast::detail::gate {

/// What the driver is known to accept. Only such calls are held, so a bad one fails where it was made.
class Known {
 public:
  using Places = std::vector<Place>;

  explicit Known(const Driver& driver) : driver_(driver) {}

  /// A launch's parameters, or none for another call. Null unless the call is sure to be accepted. They last
  /// until the next `forget`.
  const Places* accepts(const Call& call, CUcontext context);

  /// For a call that the driver has just accepted.
  void learn(const BlockShapeCall& shape, CUcontext context);
  void learn(const LaunchCall& launch, CUcontext context);
  void learn(CUevent event, unsigned flags, CUcontext context);

  /// Whether it is one that must always be made at once.
  bool is_special(const LaunchCall& launch, CUcontext context) const;
  bool is_full() const;

  void forget(calls::Changes changes, void* object);

 private:
  // With the size of a buffer of arguments, or -1 where they come one by one.
  using LaunchKey = std::tuple<CUfunction, CUcontext, unsigned, unsigned, unsigned, unsigned, std::int64_t>;

  static std::optional<LaunchKey> key_of(const LaunchCall& launch, CUcontext context);
  std::optional<Places> places_of(CUfunction handle) const;
  bool is_in_context(CUstream stream, CUcontext context);
  bool is_on_device(CUdeviceptr address, std::size_t bytes, CUcontext context);

  const Driver& driver_;
  std::unordered_map<LaunchKey, std::optional<Places>, boost::hash<LaunchKey>> launches_;
  std::set<std::tuple<CUfunction, CUcontext, std::array<int, 3>>> block_shapes_;
  std::unordered_map<CUstream, CUcontext> streams_;
  std::unordered_map<CUevent, CUcontext> events_;
  std::map<std::pair<CUcontext, CUdeviceptr>, CUdeviceptr> allocations_;  // their starts, by their ends
};

/// The buffer in a launch's `extra`. Nothing unless that is all that it holds.
std::optional<std::span<const std::byte>> buffer_in(void** extra);

}  // namespace abreast::detail::gate
