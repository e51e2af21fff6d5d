#pragma once

#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "recorder/native_stack.hpp"
#include "recorder/spool_writer.hpp"
#include "recorder/users_line.hpp"

namespace abreast::detail::recorder {

/// Says where the calling thread is in its program, cheaply enough for every launch. Thread-safe.
class CallSites {
 public:
  explicit CallSites(SpoolWriter& spool) : spool_(spool) {}

  /// The user's own Python line, such as "solver.py:41 in step"; else the native stack.
  spool::TextId here();

 private:
  struct File {
    Author author = Author::user;
    std::string name;
    std::unordered_map<int, spool::TextId> lines{};
  };

  spool::TextId in_python();
  spool::TextId in_native_code(const void* base);

  static constexpr std::size_t most_kept = 4096;

  SpoolWriter& spool_;
  std::mutex mutex_;
  TextMap<File> files_;
  std::string room_;
  // By thread and by the depth of its stack.
  std::map<std::pair<std::uint32_t, const void*>, std::vector<std::pair<NativeStack, spool::TextId>>> stacks_;
};

}  // namespace abreast::detail::recorder
