#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "trace/trace.hpp"

namespace abreast::detail::trace {

/// The fields that we use, of any kind of event. Its text lasts until the next one is parsed.
struct KinetoEvent {
  std::string_view phase;
  std::string_view category;
  std::string_view name;
  std::string_view call_stack;
  std::optional<Time> start;
  std::optional<Time> duration;
  std::int64_t pid = 0;
  std::int64_t tid = 0;
  std::int64_t device = unknown;
  std::int64_t context = 0;
  std::int64_t stream = unknown;
  std::int64_t correlation = unknown;
  std::int64_t bytes = 0;
  std::int64_t registers = 0;
  std::int64_t shared_bytes = 0;
  std::int64_t event_stream = unknown;
  std::int64_t event_correlation = unknown;
  double blocks = 0;
  double threads = 0;
  double blocks_per_sm = 0;

  // JAX and TensorFlow write these.
  std::string_view kernel_details;
  std::string_view copy_details;  // or a fill's
  std::string_view own_name;      // of a process

  bool is_from_rocprof = false;

  // Only abreast writes these.
  std::string_view site;
  std::string_view repeated;
  std::string_view known;
  std::string_view after;   // how far back each operation that it depends on is, between spaces
  std::string_view detail;  // a copy's direction, a stream's flag, a setting or a note's text
  std::int64_t process = unknown;
  std::int64_t priority = 0;
  std::int64_t delay = 0;
  std::optional<std::int64_t> waiting_stream;
  Index task = none;
  std::uint8_t numbers = 0;
  Index no_memory = none;
  Index number = none;
  Index earlier = none;
};

/// Parses the values that a JsonFramer finds.
class KinetoParser {
 public:
  KinetoParser();
  ~KinetoParser();
  KinetoParser(const KinetoParser&) = delete;
  KinetoParser& operator=(const KinetoParser&) = delete;

  /// Nothing where it is not an object. Of a broken one, it has the members that can be made out.
  std::optional<KinetoEvent> event(std::span<const char> text);
  std::map<std::int64_t, Gpu> device_properties(std::span<const char> text);
  std::optional<int> rank(std::span<const char> distributed_info);

 private:
  std::optional<KinetoEvent> whole_event(std::span<const char> text);

  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace abreast::detail::trace
