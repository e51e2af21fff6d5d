#include <gmock/gmock.h>

#include <chrono>
#include <thread>

#include "compile/compiler.hpp"
#include "loader/scratch.hpp"

namespace abreast::detail {
namespace {

namespace fs = std::filesystem;

class Cache : public testing::Test {
 protected:
  std::vector<fs::path> entries() const {
    std::error_code missing;
    return {fs::directory_iterator(folder, missing), fs::directory_iterator()};
  }

  // The source's one kernel takes a struct of SIZE bytes, so its signature shows what the compiler saw.
  std::uint32_t compiled_size(const std::string& includes, std::vector<std::string> options = {}) const {
    const Source source{includes + "\nstruct S { char bytes[SIZE]; }; __global__ void k(S) {}",
                        root.path() / "k.cu", std::move(options)};
    return compile_module(source, {}, {80, 0}, cache).kernels.at(0).signature.size;
  }

  scratch::Folder root;
  fs::path folder = root.path() / "cache";
  DiskCache cache{folder};
};

TEST_F(Cache, KeepsValuesPrivately) {
  const std::string value("a\0b", 3);
  cache.store("key", value);
  EXPECT_EQ(DiskCache(folder).find("key"), value);
  EXPECT_FALSE(cache.find("other"));
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  fs::permissions(entries().at(0), fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(cache.find("key"));
}

TEST_F(Cache, MissesOnAnyChangedByteAndAnyLength) {
  cache.store("key", "value");
  const fs::path entry = entries().at(0);
  std::string bytes;
  std::getline(std::ifstream(entry), bytes, '\0');
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, bytes.substr(0, at), bytes + "x"}) {
      root.write(entry, damaged);
      EXPECT_FALSE(cache.find("key")) << damaged;
    }
  }
  root.write(entry, bytes);
  EXPECT_EQ(cache.find("key"), "value");
}

TEST_F(Cache, StoresNothingWhereItCannotWrite) {
  for (const DiskCache& unusable : {DiskCache(root.write("file", "") / "below"), DiskCache("")}) {
    unusable.store("key", "value");
    EXPECT_FALSE(unusable.find("key"));
  }
}

TEST_F(Cache, EvictsTheLongestUnusedAndOnlyItsOwn) {
  const DiskCache small(folder, 2500);
  const std::string value(1000, 'v');
  const fs::path stranger = root.write("cache/notes.txt", value + value + value);
  small.store("used", value);
  small.store("unused", value);
  for (const fs::path& entry : entries())
    fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(1));
  EXPECT_TRUE(small.find("used"));
  small.store("new", value);
  EXPECT_TRUE(small.find("used") && small.find("new") && fs::exists(stranger));
  EXPECT_FALSE(small.find("unused"));
}

TEST_F(Cache, NeverShowsHalfAWrite) {
  const std::string first(50000, 'a');
  const std::string second(70000, 'b');
  cache.store("key", first);
  const std::jthread writer([&] {
    for (int round = 0; round < 100; ++round) cache.store("key", round % 2 ? first : second);
  });
  for (int round = 0; round < 100; ++round) {
    const auto found = cache.find("key");
    ASSERT_TRUE(found == first || found == second);
  }
}

TEST_F(Cache, FollowsTheEnvironment) {
  const scratch::Setting unset("ABREAST_CACHE_DIR", nullptr);
  const scratch::Setting caches("XDG_CACHE_HOME", root.path().c_str());
  DiskCache::from_environment().store("key", "default");
  EXPECT_EQ(DiskCache(root.path() / "abreast").find("key"), "default");
  const scratch::Setting chosen("ABREAST_CACHE_DIR", folder.c_str());
  DiskCache::from_environment().store("key", "chosen");
  EXPECT_EQ(cache.find("key"), "chosen");
}

TEST_F(Cache, ServesACompileAgainAndReplacesACorruptOne) {
  EXPECT_EQ(compiled_size("", {"-DSIZE=3"}), 3);
  const fs::path entry = entries().at(0);
  const fs::path same_file = root.path() / "link";
  fs::create_hard_link(entry, same_file);
  EXPECT_EQ(compiled_size("", {"-DSIZE=3"}), 3);
  EXPECT_TRUE(fs::equivalent(entry, same_file));

  fs::resize_file(entry, fs::file_size(entry) / 2);
  EXPECT_EQ(compiled_size("", {"-DSIZE=3"}), 3);
  EXPECT_FALSE(fs::equivalent(entry, same_file));
  EXPECT_EQ(compiled_size("", {"-D", "SIZE=4"}), 4);
}

TEST_F(Cache, SeesEveryChangeToIncludedFiles) {
  const std::vector<std::string> folders{"-I", root.path() / "first",
                                         "--include-path=" + (root.path() / "second").string()};
  root.write("second/outer.h", "# /* hidden */ inc\\\nlude \"deep/inner.h\"\n");
  root.write("second/deep/inner.h", "#define SIZE 1\n");
  EXPECT_EQ(compiled_size("#include <outer.h>", folders), 1);
  EXPECT_EQ(entries().size(), 1);
  root.write("second/deep/inner.h", "#define SIZE 2\n");
  EXPECT_EQ(compiled_size("#include <outer.h>", folders), 2);
  root.write("first/outer.h", "#define SIZE 3\n");
  EXPECT_EQ(compiled_size("#include <outer.h>", folders), 3);

  const std::string optional =
      "#if __has_include(\"beside.h\")\n#define SIZE 5\n#else\n#define SIZE 4\n#endif";
  EXPECT_EQ(compiled_size(optional), 4);
  root.write("beside.h", "");
  EXPECT_EQ(compiled_size(optional), 5);

  for (const int size : {6, 7}) {
    const fs::path header = root.write("pre.h", "#define SIZE " + std::to_string(size) + "\n");
    EXPECT_EQ(compiled_size("", {"--pre-include=" + header.string()}), size);
  }
}

TEST_F(Cache, IsSkippedWhereAScanCannotBeSure) {
  root.write("size.h", "#define SIZE 1\n");
  EXPECT_EQ(compiled_size("#define FILE \"size.h\"\n#include FILE"), 1);
  EXPECT_EQ(compiled_size("#define SIZE sizeof(__TIME__)"), 9);
  EXPECT_THAT(entries(), testing::IsEmpty());
}

TEST_F(Cache, AUsersHeaderMayHaveAStandardName) {
  root.write("limits.h", "#define SIZE 11\n");
  EXPECT_EQ(compiled_size("#include \"limits.h\""), 11);
}

}  // namespace
}  // namespace abreast::detail
