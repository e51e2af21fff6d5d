#include "trace/kineto_event.hpp"

#include <simdjson.h>
#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "trace/json_framer.hpp"
#include "trace/mending.hpp"

namespace abreast::detail::trace {
namespace {

namespace json = simdjson::ondemand;

static_assert(JsonFramer::padding >= simdjson::SIMDJSON_PADDING);

// Some tools write numbers in quotes.
std::string_view token_of(json::value& value) {
  std::string_view token = value.raw_json_token();
  if (token.starts_with('"')) token.remove_prefix(1);
  return token;
}

template <class Number>
std::optional<Number> number_of(json::value& value) {
  const std::string_view token = token_of(value);
  Number number{};
  if (std::from_chars(token.data(), token.data() + token.size(), number).ec != std::errc())
    return std::nullopt;
  return number;
}

template <class Number>
void read_number(json::value& value, Number& into) {
  into = number_of<Number>(value).value_or(into);
}

// Microseconds since 1970 are too large for a double to keep their nanoseconds.
std::optional<Time> time_of(json::value& value) {
  constexpr double max_us = 4e15;  // so that a start and a duration can be added
  const auto rough = number_of<double>(value);
  if (!rough || !(std::abs(*rough) < max_us)) return std::nullopt;
  const std::string_view token = token_of(value);
  const char* const end = token.data() + token.size();
  Time whole = 0;
  const char* next = std::from_chars(token.data(), token.data() + token.size(), whole).ptr;
  Time tenths_of_ns = 0;
  if (next != end && *next == '.') {
    Time place = 1000;
    for (++next; next != end && *next >= '0' && *next <= '9'; ++next, place /= 10)
      tenths_of_ns += place * (*next - '0');
  }
  const bool is_plain =
      *rough >= 0 && (next == end || (*next != 'e' && *next != 'E')) && whole <= static_cast<Time>(max_us);
  return is_plain ? 1000 * whole + (tenths_of_ns + 5) / 10 : std::llround(*rough * 1000);
}

// "stream 7" is 7, and any other text gets a number of its own.
std::int64_t identity_of(json::value& value) {
  if (const auto number = number_of<std::int64_t>(value)) return *number;
  std::string_view text;
  if (value.get_string().get(text) != simdjson::SUCCESS) return 0;
  const std::string_view last_word = text.substr(text.rfind(' ') + 1);
  auto number = static_cast<std::int64_t>(std::hash<std::string_view>()(text) >> 33);
  std::from_chars(last_word.data(), last_word.data() + last_word.size(), number);
  return number;
}

std::string_view text_of(json::value& value) {
  std::string_view text = value.raw_json_token();
  if (text.starts_with('"') && text.find('\\') != std::string_view::npos) {
    text = text.substr(1, text.rfind('"') - 1);
    if (has_plain_backslashes(text)) return text;
  }
  return value.get_string().get(text) == simdjson::SUCCESS ? text : "";
}

// Each returns false where the JSON is broken. A value of another type has no members.
template <class Holder, class Visit>
bool for_each_field(Holder& holder, const Visit& visit) {
  json::object object;
  if (const auto error = holder.get_object().get(object)) return error == simdjson::INCORRECT_TYPE;
  for (auto each : object) {
    json::field field;
    std::string_view key;
    if (std::move(each).get(field) != simdjson::SUCCESS ||
        field.unescaped_key().get(key) != simdjson::SUCCESS)
      return false;
    if (!visit(key, field.value())) return false;
  }
  return true;
}

template <class Holder, class Visit>
bool for_each_element(Holder& holder, const Visit& visit) {
  json::array array;
  if (const auto error = holder.get_array().get(array)) return error == simdjson::INCORRECT_TYPE;
  for (auto each : array) {
    json::value value;
    if (each.get(value) != simdjson::SUCCESS || !visit(value)) return false;
  }
  return true;
}

bool read_product(json::value& dimensions, double& product) {
  bool is_first = true;
  return for_each_element(dimensions, [&](json::value& value) {
    product = (std::exchange(is_first, false) ? 1 : product) * number_of<double>(value).value_or(0);
    return true;
  });
}

bool read_argument(std::string_view key, json::value& value, KinetoEvent& event) {
  if (key == "grid") return read_product(value, event.blocks);
  if (key == "block") return read_product(value, event.threads);
  if (key == "kernel_details") event.kernel_details = text_of(value);
  if (key == "memcpy_details" || key == "memset_details") event.copy_details = text_of(value);
  if (key == "name") event.own_name = text_of(value);
  if (key == "BeginNs") event.is_from_rocprof = true;
  if (key == "correlation" || key == "correlation_id") read_number(value, event.correlation);
  if (key == "device") read_number(value, event.device);
  if (key == "context") read_number(value, event.context);
  if (key == "stream") read_number(value, event.stream);
  if (key == "bytes") read_number(value, event.bytes);
  if (key == "registers per thread") read_number(value, event.registers);
  if (key == "shared memory") read_number(value, event.shared_bytes);
  if (key == "blocks per SM") read_number(value, event.blocks_per_sm);
  if (key == "wait_on_stream") read_number(value, event.event_stream);
  if (key == "wait_on_cuda_event_record_corr_id") read_number(value, event.event_correlation);
  if (key == "Call stack") event.call_stack = text_of(value);
  if (key == "site") event.site = text_of(value);
  if (key == "repeated") event.repeated = text_of(value);
  if (key == "known") event.known = text_of(value);
  if (key == "after") event.after = text_of(value);
  if (key == "numbers") read_number(value, event.numbers);
  if (key == "no memory") read_number(value, event.no_memory);
  if (key == "detail") event.detail = text_of(value);
  if (key == "process") read_number(value, event.process);
  if (key == "priority") read_number(value, event.priority);
  if (key == "delay ns") read_number(value, event.delay);
  if (key == "waiting stream") event.waiting_stream = number_of<std::int64_t>(value);
  if (key == "task") read_number(value, event.task);
  if (key == "number") read_number(value, event.number);
  if (key == "earlier") read_number(value, event.earlier);
  return true;
}

void read_property(std::string_view key, json::value& value, Gpu& gpu) {
  const auto small = [&] { return std::min(number_of<std::uint32_t>(value).value_or(0), 99U); };
  if (key == "name") gpu.name = printable(text_of(value));
  if (key == "numSms") read_number(value, gpu.sms);
  if (key == "maxThreadsPerMultiprocessor") read_number(value, gpu.threads_per_sm);
  if (key == "regsPerMultiprocessor") read_number(value, gpu.registers_per_sm);
  if (key == "sharedMemPerMultiprocessor" || key == "maxSharedMemoryPerMultiProcessor")
    read_number(value, gpu.shared_per_sm);
  if (key == "maxBlocksPerMultiprocessor") read_number(value, gpu.blocks_per_sm);
  if (key == "rank") gpu.rank = number_of<int>(value);
  if (key == "warpSize") read_number(value, gpu.warp_size);
  if (key == "computeMajor") gpu.compute_capability += 10 * small();
  if (key == "computeMinor") gpu.compute_capability += small();
}

}  // namespace

struct KinetoParser::Parser {
  // Kineto copies names into its files as they are, whatever their encoding.
  bool open(std::span<const char> text, json::document& document) {
    const simdjson::error_code error =
        parser.iterate(text.data(), text.size(), text.size() + JsonFramer::padding).get(document);
    if (error != simdjson::UTF8_ERROR) return error == simdjson::SUCCESS;
    mended = utf8::replace_invalid(std::string_view(text.data(), text.size()));
    return parser.iterate(mended).get(document) == simdjson::SUCCESS;
  }

  json::parser parser;
  simdjson::padded_string mended;
  simdjson::padded_string members;  // of a broken event
};

KinetoParser::KinetoParser() : parser_(std::make_unique<Parser>()) {}
KinetoParser::~KinetoParser() = default;

std::optional<KinetoEvent> KinetoParser::event(std::span<const char> text) {
  if (text.empty() || text.front() != '{' || text.back() != '}') return std::nullopt;
  if (std::optional<KinetoEvent> whole = whole_event(text)) return whole;
  parser_->members = mended_object({text.data(), text.size()});
  return whole_event({parser_->members.data(), parser_->members.size()});
}

std::optional<KinetoEvent> KinetoParser::whole_event(std::span<const char> text) {
  json::document document;
  if (!parser_->open(text, document)) return std::nullopt;
  KinetoEvent event;
  const bool is_whole = for_each_field(document, [&](std::string_view key, json::value& value) {
    if (key == "ph") event.phase = text_of(value);
    if (key == "cat") event.category = text_of(value);
    if (key == "name") event.name = text_of(value);
    if (key == "ts") event.start = time_of(value);
    if (key == "dur") event.duration = time_of(value);
    if (key == "pid") event.pid = identity_of(value);
    if (key == "tid") event.tid = identity_of(value);
    return key != "args" || for_each_field(value, [&](std::string_view name, json::value& argument) {
             return read_argument(name, argument, event);
           });
  });
  return is_whole ? std::optional(event) : std::nullopt;
}

std::map<std::int64_t, Gpu> KinetoParser::device_properties(std::span<const char> text) {
  std::map<std::int64_t, Gpu> gpus;
  json::document document;
  if (text.empty() || text.front() != '[' || text.back() != ']' || !parser_->open(text, document))
    return gpus;
  for_each_element(document, [&](json::value& properties) {
    Gpu gpu;
    auto id = static_cast<std::int64_t>(gpus.size());
    const bool is_whole = for_each_field(properties, [&](std::string_view key, json::value& value) {
      key == "id" ? read_number(value, id) : read_property(key, value, gpu);
      return true;
    });
    gpus[id] = gpu;
    return is_whole;
  });
  return gpus;
}

std::optional<int> KinetoParser::rank(std::span<const char> distributed_info) {
  std::optional<int> rank;
  json::document document;
  if (distributed_info.empty() || distributed_info.back() != '}' ||
      !parser_->open(distributed_info, document))
    return rank;
  for_each_field(document, [&](std::string_view key, json::value& value) {
    if (key == "rank") rank = number_of<int>(value);
    return true;
  });
  return rank;
}

}  // namespace abreast::detail::trace
