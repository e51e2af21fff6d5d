#include <gtest/gtest.h>
#include <zlib.h>

#include "system/temporary_folder.hpp"
#include "trace/read.hpp"
#include "trace/writer.hpp"

namespace abreast::detail {
namespace {

std::string unzipped(const std::filesystem::path& path) {
  std::string text(1 << 20, ' ');
  gzFile file = gzopen(path.c_str(), "rb");
  text.resize(gzfread(text.data(), 1, text.size(), file));
  gzclose(file);
  return text;
}

TEST(Format, ReadingLosesNothingOfTheLatestVersion) {
  const TemporaryFolder folder;
  for (const char* name : {".h100.json.gz", ".program.json.gz", ".tasks.json.gz"}) {
    const std::string kept = ABREAST_FORMATS "/" + std::to_string(trace::format_version) + name;
    trace::write_trace(trace::read_trace(kept, [](double) {}), folder.path() / "again.json");
    EXPECT_EQ(folder.read("again.json"), unzipped(kept));
  }
}

}  // namespace
}  // namespace abreast::detail
