// NVIDIA publishes no description of this format. It is as nvcc 12 and 13 write it.

#include "ptx/fatbin.hpp"

#include <lz4.h>
#include <zstd.h>

#include <cstdint>
#include <cstring>

namespace abreast::detail::ptx {
namespace {

constexpr std::uint64_t most_bytes = std::uint64_t{256} << 20;

struct Header {
  static constexpr std::uint32_t its_magic = 0xBA55ED50;

  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t own_bytes;
  std::uint64_t entry_bytes;
};

struct EntryHeader {
  static constexpr std::uint16_t ptx_kind = 1;
  static constexpr std::uint64_t lz4_flag = 0x2000;
  static constexpr std::uint64_t zstd_flag = 0x8000;
  static constexpr std::uint64_t a_flag = 0x100000;
  static constexpr std::uint64_t f_flag = 0x200000;

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t own_bytes;
  std::uint64_t padded_bytes;
  std::uint32_t packed_bytes;
  std::uint32_t options_place;  // of a Text, in this header
  std::uint32_t code_version;
  std::uint32_t architecture;
  std::uint64_t file_name;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t unpacked_bytes;
};

struct Text {
  std::uint32_t place;
  std::uint32_t bytes;
};

std::optional<std::string_view> part(std::string_view bytes, std::uint64_t first, std::uint64_t size) {
  if (first > bytes.size() || size > bytes.size() - first) return std::nullopt;
  return bytes.substr(first, size);
}

template <class Plain>
std::optional<Plain> read(std::string_view bytes, std::uint64_t first = 0) {
  const auto own = part(bytes, first, sizeof(Plain));
  if (!own) return std::nullopt;
  Plain plain{};
  std::memcpy(&plain, own->data(), own->size());
  return plain;
}

std::optional<Fatbin> read_entries(std::string_view bytes) {
  using enum FatbinEntry::Packing;
  Fatbin entries;
  while (!bytes.empty()) {
    const auto header = read<EntryHeader>(bytes);
    if (!header || header->own_bytes < sizeof(EntryHeader)) return std::nullopt;
    const auto padded = part(bytes, header->own_bytes, header->padded_bytes);
    if (!padded) return std::nullopt;
    FatbinEntry& entry = entries.emplace_back();
    entry.is_ptx = header->kind == EntryHeader::ptx_kind;
    entry.architecture = static_cast<int>(header->architecture);
    if ((header->flags & EntryHeader::f_flag) != 0) entry.variant = 'f';
    if ((header->flags & EntryHeader::a_flag) != 0) entry.variant = 'a';
    entry.packing = (header->flags & EntryHeader::zstd_flag) != 0  ? zstd
                    : (header->flags & EntryHeader::lz4_flag) != 0 ? lz4
                                                                   : none;
    entry.packed = entry.packing == none ? *padded : padded->substr(0, header->packed_bytes);
    entry.unpacked_bytes = entry.packing == none ? padded->size() : header->unpacked_bytes;
    const std::string_view own = bytes.substr(0, header->own_bytes);
    if (const auto options = read<Text>(own, header->options_place); options && header->options_place != 0)
      entry.assembler_options = part(own, options->place, options->bytes).value_or("");
    bytes.remove_prefix(own.size() + padded->size());
  }
  return entries;
}

}  // namespace

std::optional<std::string> FatbinEntry::contents() const {
  if (unpacked_bytes > most_bytes || packed.size() > most_bytes) return std::nullopt;
  if (packing == Packing::none) return std::string(packed);
  std::string bytes(unpacked_bytes, '\0');
  const std::size_t written = packing == Packing::zstd
                                  ? ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size())
                                  : static_cast<std::size_t>(LZ4_decompress_safe(
                                        packed.data(), bytes.data(), static_cast<int>(packed.size()),
                                        static_cast<int>(bytes.size())));
  return written == bytes.size() ? std::optional(std::move(bytes)) : std::nullopt;
}

std::optional<std::string_view> fatbin_at(const char* image) {
  struct Wrapper {
    std::uint32_t magic;
    std::uint32_t version;
    const char* fatbin;
  };
  const auto magic = [&] { return read<std::uint32_t>({image, sizeof(std::uint32_t)}); };
  if (magic() == wrapper_magic) {
    const Wrapper wrapper = read<Wrapper>({image, sizeof(Wrapper)}).value_or(Wrapper());
    if (wrapper.version != 1) return std::string_view();
    image = wrapper.fatbin;
  }
  if (magic() != Header::its_magic) return std::nullopt;
  const Header header = read<Header>({image, sizeof(Header)}).value_or(Header());
  return std::string_view(image, header.own_bytes + header.entry_bytes);
}

std::optional<Fatbin> read_fatbin(std::string_view bytes) {
  const auto header = read<Header>(bytes);
  if (!header || header->magic != Header::its_magic || header->own_bytes < sizeof(Header))
    return std::nullopt;
  const auto entries = part(bytes, header->own_bytes, header->entry_bytes);
  return entries ? read_entries(*entries) : std::nullopt;
}

std::vector<Fatbin> fatbins_in(std::string_view section) {
  const std::string_view magic(reinterpret_cast<const char*>(&Header::its_magic), sizeof Header::its_magic);
  std::vector<Fatbin> fatbins;
  for (std::size_t at = 0; (at = section.find(magic, at)) != std::string_view::npos; ++at) {
    if (auto fatbin = read_fatbin(section.substr(at))) fatbins.push_back(*std::move(fatbin));
  }
  return fatbins;
}

}  // namespace abreast::detail::ptx
