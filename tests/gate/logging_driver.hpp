#pragma once

#include <string>
#include <vector>

#include "loader/driver.hpp"

namespace abreast::testing {

/// A driver that only checks its calls, and logs those that it accepts. Two runs of a program are the same
/// to a GPU if their logs are.
///
/// A kernel's handle is its number of 4-byte parameters, plus one. A stream's context is its handle divided
/// by 100. Device memory is from 0x10000 to 0x20000 until it is freed.
namespace logging_driver {

const detail::Driver& table();

/// The table has no such deprecated function.
CUresult set_block_shape(int threads);

/// Also puts the driver back as it was at the start.
std::vector<std::string> take_log();
std::size_t calls_logged();

/// Makes the launches with this first argument fail.
void fail_launches_of(unsigned argument);

}  // namespace logging_driver

template <class Handle>
Handle handle_numbered(std::uintptr_t number) {
  return reinterpret_cast<Handle>(number);
}

}  // namespace abreast::testing
