#pragma once

// A stub stands for one of the driver's functions, whatever its parameters. It asks `abreast_gate_route`
// where to go, and jumps there with the arguments as they were.

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace abreast::detail::gate {

/// The first stubs are exported under the driver's own names, for programs that link it. The rest are handed
/// out to those that look functions up.
inline constexpr std::size_t all_stubs = 8192;

std::size_t exported_stubs();
const char* exported_name(std::size_t stub);
bool is_exported(std::string_view name);
void* address_of_stub(std::size_t stub);

}  // namespace abreast::detail::gate

extern "C" {
void* abreast_gate_route(std::uint32_t stub, void* first_argument) noexcept;
/// What `dlsym` is to jump to. The C library's own tells its caller by the return address.
void* abreast_gate_route_dlsym(void* handle, const char* name) noexcept;
}
