#pragma once

#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "recorder/native_stack.hpp"
#include "recorder/python_frames.hpp"
#include "recorder/spool_writer.hpp"
#include "recorder/users_line.hpp"

namespace abreast::detail::recorder {

/// Says where the calling thread is in its program, cheaply enough for every launch. Thread-safe.
class CallSites {
 public:
  explicit CallSites(SpoolWriter& spool) : spool_(spool) {}

  /// The user's own Python frames; else the native stack.
  spool::TextId here();

 private:
  spool::TextId in_python();
  spool::TextId describe(PythonFrame innermost);
  spool::TextId in_native_code(const void* base);
  void note_own_time(spool::Time since);

  static constexpr std::size_t most_kept = 4096;

  SpoolWriter& spool_;
  std::mutex mutex_;
  TextMap<Author> authors_;
  std::unordered_map<std::uint64_t, spool::TextId> python_stacks_;  // by a hash of their frames
  // By thread and by the depth of its stack.
  std::map<std::pair<std::uint32_t, const void*>, std::vector<std::pair<NativeStack, spool::TextId>>> stacks_;
};

}  // namespace abreast::detail::recorder
