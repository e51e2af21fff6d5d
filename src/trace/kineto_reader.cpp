#include "trace/kineto_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "abreast/error.hpp"
#include "trace/builder.hpp"
#include "trace/kineto_event.hpp"
#include "trace/writer.hpp"
#include "trace/xla_events.hpp"

namespace abreast::detail::trace {
namespace {

template <class Number>
Number clamped(double value) {
  return value > 0 ? static_cast<Number>(
                         std::min({value, 1e18, static_cast<double>(std::numeric_limits<Number>::max())}))
                   : 0;
}

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Kineto says this only in the label that it makes: "Memcpy HtoD (Pageable -> Device)".
void describe_copy(std::string_view label, Operation& copy) {
  if (has(label, "HtoD") || has(label, "HtoA")) copy.direction = Operation::Direction::upload;
  if (has(label, "DtoH") || has(label, "AtoH")) copy.direction = Operation::Direction::download;
  copy.is_migration = has(label, "Migration");
  if (has(label, "Pinned")) copy.host_memory = Operation::HostMemory::pinned;
  if (has(label, "Pageable")) copy.host_memory = Operation::HostMemory::pageable;
}

[[noreturn]] void refuse_rocprof() {
  throw TraceError(
      "is rocprof's own JSON, which is not read. On an AMD GPU, record the program with torch.profiler.");
}

class KinetoReader {
 public:
  explicit KinetoReader(JsonFramer& json) : json_(json) {}

  Trace read() && {
    const bool is_whole = json_.peek() == '[' ? read_events() : read_members();
    if (events_ == 0 && (!is_whole || builder_.trace.format != Trace::Format::abreast)) {
      throw TraceError(is_whole
                           ? "is JSON, but has no trace events. Give the file that torch.profiler's "
                             "export_chrome_trace writes."
                           : "ends or is damaged before its first trace event. Record or copy it again.");
    }
    if (has_counters_ && is_whole && builder_.trace.operations.empty()) {
      throw TraceError(
          "is a trace of counters, with no times for the GPU's work. Record it again with "
          "ProfilerActivity.CUDA, and without profiler_metrics.");
    }
    std::vector<std::string>& notes = builder_.trace.notes;
    builder_.trace.is_cut_off = !is_whole;
    if (!is_whole) {
      notes.push_back(
          json_.peek() == 0
              ? "The file is cut off or damaged, and is explained as far as it goes."
              : fmt::format("The file is damaged at byte {}, and is explained up to there.", json_.offset()));
    }
    if (broken_events_ > events_ / 20) {
      builder_.trace.warning = fmt::format(
          "{} of its {} events could not be read, so all that follows may be wrong. Record it again with "
          "LC_ALL=C.",
          broken_events_, broken_events_ + events_);
    } else if (broken_events_ != 0) {
      notes.push_back(fmt::format("Events that could not be read were left out: {}.", broken_events_));
    }
    for (const auto& [device, best] : sms_by_kernels_) {
      std::uint32_t& sms = builder_.trace.gpus[device].sms;
      if (sms == 0) sms = best.second;
    }
    return std::move(builder_).finish();
  }

 private:
  // Each returns whether it came to its closing bracket.
  bool read_members() {
    json_.take('{');
    while (!json_.take('}')) {
      if (json_.take(',')) continue;
      const auto quoted = json_.peek() == '"' ? json_.value() : std::nullopt;
      if (!quoted) return false;
      const std::string key(quoted->begin() + 1, quoted->end() - 1);
      if (!json_.take(':')) return false;
      if (key == "rocprofiler-sdk-tool") refuse_rocprof();
      if (key == "traceEvents" && json_.peek() == '[') {
        if (!read_events()) return false;
        continue;
      }
      const auto value = json_.value();
      if (!value) return false;
      if (key == "deviceProperties" || key == "computeProperties")
        builder_.trace.gpus = parser_.device_properties(*value);
      if (key == "abreastFormat") check_format({value->data(), value->size()});
      if (key == "distributedInfo") builder_.trace.rank = parser_.rank(*value);
    }
    return true;
  }

  void check_format(std::string_view text) {
    int version = 0;
    std::from_chars(text.data(), text.data() + text.size(), version);
    if (version > format_version)
      throw TraceError(fmt::format("has format {}, and this abreast reads up to {}. Install a later one.",
                                   version, format_version));
    builder_.trace.format = Trace::Format::abreast;
  }

  bool read_events() {
    json_.take('[');
    while (!json_.take(']')) {
      if (json_.take(',')) continue;
      if (json_.peek() == '}') return false;
      const auto text = json_.value();
      if (!text) return false;
      std::optional<KinetoEvent> event = parser_.event(*text);
      if (!event || (event->phase == "X" && !(event->start && event->duration))) {
        ++broken_events_;
        continue;
      }
      if (!event->phase.empty()) ++events_;
      if (event->is_from_rocprof) refuse_rocprof();
      has_counters_ = has_counters_ || event->phase == "C" || event->category == "cuda_profiler_range";
      if (event->phase == "M" && event->name == "process_name") xla_.note_process(*event);
      if (event->phase == "X" && event->category.empty()) xla_.translate(*event);
      if (!event->kernel_details.empty()) builder_.trace.library = "JAX";
      if (event->category == "cpu_op" || event->category == "python_function")
        builder_.trace.library = "PyTorch";
      if (event->phase == "X") add(*event, *event->start, *event->start + *event->duration);
      if (event->phase == "M" && event->category == "abreast") add_facts(*event);
    }
    return true;
  }

  void add_facts(const KinetoEvent& event) {
    if (event.name == "note") builder_.trace.notes.push_back(printable(event.detail));
    if (const std::size_t sign = event.detail.find('=');
        event.name == "setting" && sign != std::string_view::npos)
      builder_.trace.settings.emplace(printable(event.detail.substr(0, sign)),
                                      printable(event.detail.substr(sign + 1)));
    if (event.name == "library") builder_.trace.library = printable(event.detail);
    if (event.name == "dependency")
      builder_.trace.dependencies.push_back({event.number, event.earlier, event.delay});
    if (event.name != "thread_name") return;
    const auto flag = std::ranges::find(stream_flags, event.detail) - stream_flags.begin();
    builder_.stream_facts[{event.pid, event.context, event.stream}] = {
        static_cast<StreamFacts::Kind>(flag % std::ssize(stream_flags)), static_cast<int>(event.priority)};
  }

  // The names with capitals are from 2021.
  void add(const KinetoEvent& event, Time start, Time end) {
    const auto is = [&](auto... categories) { return ((event.category == categories) || ...); };
    const auto name = [&] { return builder_.trace.names.add(event.name); };
    const auto add_range = [&](HostRange::Kind kind) {
      builder_.add(HostRange{start, end, name(), builder_.trace.names.add(event.call_stack), none, kind},
                   {event.pid, event.tid});
    };
    if (is("cuda_runtime", "cuda_driver", "Runtime", "runtime")) {
      builder_.add(ApiCall{start, end, event.correlation, name(), none, builder_.trace.names.add(event.site),
                           builder_.trace.names.add(event.repeated)},
                   {event.pid, event.tid});
      if (event.waiting_stream)
        builder_.waits.push_back({event.correlation,
                                  {unknown, event.pid, 0, *event.waiting_stream},
                                  unknown,
                                  event.event_stream,
                                  event.event_correlation});
    } else if (is("cpu_op", "Operator", "operator")) {
      add_range(event.name.starts_with("ProfilerStep#") ? HostRange::Kind::annotation
                                                        : HostRange::Kind::operation);
    } else if (is("python_function")) {
      add_range(HostRange::Kind::frame);
    } else if (is("user_annotation")) {
      add_range(HostRange::Kind::annotation);
    } else if (is("kernel", "Kernel")) {
      add_operation(event, {.start = start, .end = end, .name = name(), .kind = Operation::Kind::kernel});
    } else if (is("gpu_memcpy", "Memcpy")) {
      add_operation(event, {.start = start, .end = end, .name = name(), .kind = Operation::Kind::copy});
    } else if (is("gpu_memset", "Memset")) {
      add_operation(event, {.start = start, .end = end, .name = name(), .kind = Operation::Kind::memset});
    } else if (is("cuda_sync")) {
      builder_.waits.push_back({event.correlation,
                                {device_of(event), unknown, event.context, event.stream},
                                unknown,
                                event.event_stream,
                                event.event_correlation});
    } else if (is("overhead") && !has(event.name, "Command Buffer")) {
      builder_.trace.overheads.push_back(
          {start, end,
           has(event.name, "Loading") || has(event.name, "Compiler") ? Overhead::Kind::loading
                                                                     : Overhead::Kind::profiler,
           builder_.trace.format == Trace::Format::abreast ? event.pid : unknown});
    }
  }

  static std::int64_t device_of(const KinetoEvent& event) {
    return event.device != unknown ? event.device : event.pid;
  }

  void add_dependencies(const KinetoEvent& event) {
    const char* const end = event.after.data() + event.after.size();
    for (const char* next = event.after.data(); next != end;) {
      Index back = 0;
      const auto [rest, error] = std::from_chars(next + (*next == ' ' ? 1 : 0), end, back);
      if (error != std::errc()) return;
      builder_.trace.dependencies.push_back({event.number, event.number - back});
      next = rest;
    }
  }

  void add_operation(const KinetoEvent& event, Operation operation) {
    operation.correlation = event.correlation;
    operation.number = event.number;
    operation.is_task = event.task == 1;
    operation.is_given_no_memory = event.no_memory == 1;
    operation.numbers = event.numbers;
    const auto known = std::ranges::find(kinds_of_knowledge, event.known) - kinds_of_knowledge.begin();
    operation.knowledge = operation.is_task
                              ? Operation::Knowledge::effects
                              : static_cast<Operation::Knowledge>(known % std::ssize(kinds_of_knowledge));
    add_dependencies(event);
    if (operation.kind == Operation::Kind::kernel) {
      operation.size = clamped<std::uint64_t>(event.blocks);
      operation.threads = clamped<std::uint32_t>(event.threads);
      operation.registers = clamped<std::uint16_t>(static_cast<double>(event.registers));
      operation.shared_bytes = clamped<std::uint32_t>(static_cast<double>(event.shared_bytes));
    } else {
      operation.size = clamped<std::uint64_t>(static_cast<double>(event.bytes));
      if (operation.kind == Operation::Kind::copy)
        describe_copy(event.detail.empty() ? event.name : event.detail, operation);
    }
    // For a file without its devices' properties. The widest kernel's figure has the most digits.
    if (event.blocks_per_sm > 0 && operation.size != 0) {
      auto& best = sms_by_kernels_[device_of(event)];
      best = std::max(
          best, {operation.size, clamped<std::uint32_t>(std::round(event.blocks / event.blocks_per_sm))});
    }
    builder_.add(operation, {device_of(event), event.process, event.context,
                             event.stream != unknown ? event.stream : event.tid});
  }

  JsonFramer& json_;
  KinetoParser parser_;
  XlaEvents xla_;
  Builder builder_;
  bool has_counters_ = false;
  std::size_t events_ = 0;
  std::size_t broken_events_ = 0;
  std::map<std::int64_t, std::pair<std::uint64_t, std::uint32_t>> sms_by_kernels_;
};

}  // namespace

Trace read_kineto(JsonFramer& json) { return KinetoReader(json).read(); }

}  // namespace abreast::detail::trace
