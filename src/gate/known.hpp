#pragma once

#include <boost/container_hash/hash.hpp>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>

#include "calls/kinds.hpp"
#include "gate/call.hpp"
#include "gate/seen_kernel.hpp"
#include "loader/driver.hpp"

namespace abreast::detail::gate {

/// What the driver is known to accept. Only such calls are held, so a bad one fails where it was made.
class Known {
 public:
  Known(const Driver& driver, LoadedCode& code) : driver_(driver), code_(code) {}

  /// Null unless the driver has accepted its kernel, block and shared memory. It lasts until everything is
  /// forgotten.
  const Shape* shape_of(const Call& launch, CUcontext context);

  /// Whether it is from a device's memory to the host's own, or to pinned memory if that may be.
  bool is_a_download(const CopyCall& copy, CUcontext context, bool may_be_pinned);

  /// Whether the call is sure to be accepted. A launch needs its shape.
  bool accepts(const Call& call, CUcontext context, const Shape* shape);

  /// For a call that the driver has just accepted.
  void learn(const BlockShapeCall& shape, CUcontext context);
  void learn_launch(const Call& call, CUcontext context);
  void learn(CUevent event, unsigned flags, CUcontext context);

  /// After PTX has been promised or offered for some module.
  void look_for_ptx();

  bool is_full() const;
  void forget(calls::Changes changes, void* object);

 private:
  // With the size of a buffer of arguments, or -1 where they come one by one. Last is the number of its
  // grid and attributes, where it has any.
  using LaunchKey =
      std::tuple<CUfunction, CUcontext, unsigned, unsigned, unsigned, unsigned, std::int64_t, std::size_t>;

  std::optional<LaunchKey> key_of(const Call& call, CUcontext context);
  SeenKernel* kernel_of(CUfunction handle, CUcontext context);
  bool describe(CUfunction handle, SeenKernel& kernel) const;
  int attribute(CUfunction function, CUfunction_attribute which) const;
  bool is_in_context(CUstream stream, CUcontext context);
  bool is_on_device(CUdeviceptr address, std::size_t bytes, CUcontext context);

  const Driver& driver_;
  LoadedCode& code_;
  std::map<std::pair<CUfunction, CUcontext>, SeenKernel> kernels_;
  std::unordered_map<LaunchKey, Shape, boost::hash<LaunchKey>> shapes_;
  const std::pair<const LaunchKey, Shape>* last_shape_ = nullptr;
  Shape never_held_;
  std::uint64_t era_ = 1;  // ends when a kernel's limits may have changed
  std::map<std::vector<unsigned>, std::size_t> attribute_sets_;
  std::set<std::tuple<CUfunction, CUcontext, std::array<int, 3>>> block_shapes_;
  std::unordered_map<CUstream, CUcontext> streams_;
  std::unordered_map<CUevent, CUcontext> events_;
  std::map<std::pair<CUcontext, CUdeviceptr>, CUdeviceptr> allocations_;  // their starts, by their ends
};

}  // namespace abreast::detail::gate
