#pragma once

#include <boost/container/small_vector.hpp>
#include <span>
#include <string_view>

#include "c_api/caller.hpp"
#include "front/sharing.hpp"

namespace abreast::detail::c {

/// The checked elements of an operand. Those on the host have no storage. Borrowed ones are for `core`, or
/// without it for the caller's device.
View elements_of(const Caller& caller, Core* core, const abreast_operand& operand, std::string_view task,
                 Via via);

/// The same, for a place that takes no ordinary host memory.
View device_elements_of(const Caller& caller, Core* core, const abreast_operand& operand,
                        std::string_view task, Via via);

/// A launch's arguments, then its reads, then its writes.
class LaunchOperands {
 public:
  LaunchOperands(const Caller& caller, Core& core, std::string_view task, const abreast_operand* arguments,
                 std::size_t count, const abreast_launch_options& options);
  LaunchOperands(const LaunchOperands&) = delete;
  LaunchOperands& operator=(const LaunchOperands&) = delete;

  std::span<const Operand> all() const { return {operands_.data(), operands_.size()}; }

 private:
  boost::container::small_vector<View, 16> views_;
  boost::container::small_vector<Operand, 16> operands_;
};

}  // namespace abreast::detail::c
