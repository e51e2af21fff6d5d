#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "spool/records.hpp"

namespace abreast::detail::recorder {

inline spool::Time time_of(std::chrono::steady_clock::time_point time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}
inline spool::Time now() { return time_of(std::chrono::steady_clock::now()); }

/// The system's number for this thread.
std::uint32_t thread_id();

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
};
template <class Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

/// Appends records to a file, in bounded memory. Thread-safe. A failure to write ends the recording, and
/// never the program.
class SpoolWriter {
 public:
  /// About 7 million launches.
  static constexpr std::uint64_t max_bytes = std::uint64_t{1} << 30;

  /// The file exists, and is empty.
  SpoolWriter(std::filesystem::path path, const spool::Process& process);

  spool::TextId text(std::string_view text, spool::Text::Form form = spool::Text::Form::plain);
  void note(std::string_view what) { add(spool::Note{text(what)}); }

  /// Where a record is, while it has not been flushed.
  struct Ticket {
    std::uint64_t flushes = UINT64_MAX;
    std::size_t offset = 0;
  };

  template <class Record>
  Ticket add(const Record& record) {
    std::unique_lock lock(mutex_);
    const Ticket ticket = append(Record::kind, {reinterpret_cast<const char*>(&record), sizeof record});
    if (pending_.size() >= most_pending) lock.unlock(), flush();
    return ticket;
  }

  template <class Record>
  void add_all(std::span<const Record> records) {
    std::unique_lock lock(mutex_);
    for (const Record& each : records)
      append(Record::kind, {reinterpret_cast<const char*>(&each), sizeof each});
    if (pending_.size() >= most_pending) lock.unlock(), flush();
  }

  /// Gives a Call a later end, if it still can.
  bool extend(Ticket call, spool::Time end);

  void flush();
  bool has_stopped() const { return has_stopped_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::size_t most_pending = std::size_t{4} << 20;

  Ticket append(spool::Kind kind, std::string_view record, std::string_view rest = {});
  spool::TextId intern(std::string_view text, spool::Text::Form form);

  std::filesystem::path path_;
  std::mutex mutex_;
  std::string pending_;
  std::uint64_t flushes_ = 0;
  std::array<TextMap<spool::TextId>, static_cast<std::size_t>(spool::Text::Form::addresses) + 1> texts_;
  spool::TextId last_text_ = 0;
  std::atomic<bool> has_stopped_ = false;

  std::mutex writing_;
  std::string being_written_;
  std::uint64_t written_ = 0;
};

}  // namespace abreast::detail::recorder
