#include "system/temporary_folder.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include "abreast/error.hpp"
#include "system/programs.hpp"

namespace abreast::detail {
namespace {

[[noreturn]] void fail(std::string_view verb, const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  throw DeviceError(fmt::format("abreast cannot {} {}: {}. Set TMPDIR to a writable folder with free space.",
                                verb, path.string(), reason));
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  const std::string chosen = environment_variable("TMPDIR");
  const std::filesystem::path parent = !chosen.empty() ? chosen : "/tmp";
  std::string name = std::filesystem::absolute(parent / "abreast-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) fail("make a folder in", parent);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryFolder::write(const std::filesystem::path& name,
                                             std::string_view bytes) const {
  std::filesystem::path path = path_ / name;
  std::error_code seen_when_opening;
  std::filesystem::create_directories(path.parent_path(), seen_when_opening);
  std::ofstream file(path, std::ios::binary);
  file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  file.close();
  if (!file) fail("write", path);
  return path;
}

std::string TemporaryFolder::read(const std::filesystem::path& name) const {
  const std::ifstream file(path_ / name, std::ios::binary);
  if (!file) fail("read", path_ / name);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

}  // namespace abreast::detail
