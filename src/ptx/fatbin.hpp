#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace abreast::detail::ptx {

/// One build of a source file in a fatbin. It is a view of the fatbin's bytes.
struct FatbinEntry {
  enum class Packing : std::uint8_t { none, lz4, zstd };

  bool is_ptx = false;  // else it is machine code, or code for the linker
  int architecture = 0;
  char variant = 0;  // the a of sm_90a, or the f of sm_100f
  std::string_view assembler_options{};
  std::string_view packed{};
  Packing packing = Packing::none;
  std::uint64_t unpacked_bytes = 0;

  /// Nothing where it is corrupt, or over 256 MiB.
  std::optional<std::string> contents() const;
};

/// Starts a wrapper, as fatbinary_section.h declares it. A version follows, and then a fatbin's address.
inline constexpr std::uint32_t wrapper_magic = 0x466243B1;

using Fatbin = std::vector<FatbinEntry>;

/// The bytes of the one at this address, or behind a wrapper there. It must hold some image that the driver
/// has accepted. Nothing for another kind of image. It is empty for code that was linked from several files.
std::optional<std::string_view> fatbin_at(const char* image);

/// The one that the bytes start with. Nothing where it is corrupt.
std::optional<Fatbin> read_fatbin(std::string_view bytes);

/// Those in a section where the linker has laid them end to end, with padding.
std::vector<Fatbin> fatbins_in(std::string_view section);

}  // namespace abreast::detail::ptx
