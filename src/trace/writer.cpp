#include "trace/writer.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "abreast/error.hpp"
#include "trace/json_text.hpp"

namespace abreast::detail::trace {
namespace {

using GzipFile = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

// The categories and most fields are Kineto's, so one reader serves both.
class Writer {
 public:
  Writer(const Trace& trace, gzFile file) : trace_(trace), file_(file) {
    names_.reserve(trace.names.size());
    for (Name name = 0; name < trace.names.size(); ++name) names_.push_back(to_json(trace.names[name]));
  }

  bool write() && {
    add(R"({{"abreastFormat":{},"deviceProperties":{},"traceEvents":[)", format_version,
        json_array(trace_.gpus, gpu_json));
    for (const std::string& note : trace_.notes) {
      begin_facts("note");
      add(R"("args":{{"detail":{}}}}})", to_json(note));
    }
    for (const auto& [name, value] : trace_.settings) {
      begin_facts("setting");
      add(R"("args":{{"detail":{}}}}})", to_json(fmt::format("{}={}", name, value)));
    }
    if (!trace_.library.empty()) {
      begin_facts("library");
      add(R"("args":{{"detail":{}}}}})", to_json(trace_.library));
    }
    for (Index stream = 0; stream < trace_.streams.size(); ++stream) add_stream(stream);
    for (const Dependency& each : trace_.dependencies) {
      if (is_brief(each)) continue;
      begin_facts("dependency");
      add(R"("args":{{"number":{},"earlier":{},"delay ns":{}}}}})", each.operation, each.earlier, each.delay);
    }
    for (const Overhead& each : trace_.overheads) {
      begin("overhead", each.kind == Overhead::Kind::loading ? R"("Loading")" : R"("Profiler")", each,
            {each.process, 0});
      add("}}");
    }
    for (const HostRange& range : trace_.ranges) {
      begin("user_annotation", names_[range.name], range, trace_.threads[range.thread]);
      add("}}");
    }
    std::vector<bool> launches(trace_.calls.size());
    for (const Operation& operation : trace_.operations) {
      if (operation.call != none) launches[operation.call] = true;
    }
    for (Index call = 0; call < trace_.calls.size(); ++call) add_call(call, launches[call]);
    for (Index operation = 0; operation < trace_.operations.size(); ++operation) add_operation(operation);
    add("\n]}}\n");
    flush();
    return is_written_;
  }

 private:
  // It stands in its operation, which is far shorter. Those of tasks stay where every release looks for them.
  bool is_brief(const Dependency& each) const { return !trace_.operations[each.operation].is_task; }

  static std::string gpu_json(const std::pair<const std::int64_t, Gpu>& entry) {
    const Gpu& gpu = entry.second;
    return fmt::format(
        R"({{"id":{},"name":{},"rank":{},"numSms":{},"maxThreadsPerMultiprocessor":{},"regsPerMultiprocessor":{},)"
        R"("sharedMemPerMultiprocessor":{},"maxBlocksPerMultiprocessor":{},"warpSize":{},"computeMajor":{},"computeMinor":{}}})",
        entry.first, to_json(gpu.name), gpu.rank ? std::to_string(*gpu.rank) : "null", gpu.sms,
        gpu.threads_per_sm, gpu.registers_per_sm, gpu.shared_per_sm, gpu.blocks_per_sm, gpu.warp_size,
        gpu.compute_capability / 10, gpu.compute_capability % 10);
  }

  template <class... Values>
  void add(fmt::format_string<Values...> form, Values&&... values) {
    fmt::format_to(fmt::appender(text_), form, std::forward<Values>(values)...);
  }

  // For the events that come by the million. A plain pointer is several times as fast to write through.
  template <class Form, class... Values>
    requires(!std::is_convertible_v<Form, const char*>)
  void add(const Form& compiled, const Values&... values) {
    [[maybe_unused]] const auto most_for = []<class Value>(const Value& value) -> std::size_t {
      constexpr std::size_t longest_number = 24;
      if constexpr (std::is_integral_v<Value>) {
        return longest_number;
      } else {
        return std::string_view(value).size();
      }
    };
    const std::size_t size = text_.size();
    text_.resize((size + fmt::string_view(compiled).size()) + (most_for(values) + ... + 0));
    text_.resize(
        static_cast<std::size_t>(fmt::format_to(text_.data() + size, compiled, values...) - text_.data()));
  }

  void flush() {
    is_written_ = is_written_ && gzfwrite(text_.data(), 1, text_.size(), file_) == text_.size();
    text_.clear();
  }

  void next_event() {
    if (text_.size() > 1 << 16) flush();
    text_.append(std::string_view(std::exchange(is_first_, false) ? "\n" : ",\n"));
  }

  void begin_facts(std::string_view name) {
    next_event();
    add(R"({{"ph":"M","cat":"abreast","name":"{}",)", name);
  }

  template <class Event>
  void begin(std::string_view category, std::string_view name, const Event& event, HostThread track) {
    next_event();
    const Time duration = event.end - event.start;
    add(FMT_COMPILE(R"({{"ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{}.{}{}{},"dur":{}.{}{}{})"),
        category, name, track.process, track.id, event.start / 1000, event.start / 100 % 10,
        event.start / 10 % 10, event.start % 10, duration / 1000, duration / 100 % 10, duration / 10 % 10,
        duration % 10);
  }

  // A viewer shows it as a thread, with a number that no thread has.
  HostThread track_of(Index stream) const {
    return {trace_.streams[stream].process, 1'000'000'000 + std::int64_t{stream}};
  }

  void add_stream(Index number) {
    const GpuStream& stream = trace_.streams[number];
    begin_facts("thread_name");
    add(FMT_COMPILE(
            R"("pid":{},"tid":{},"args":{{"name":"GPU {} stream {}","context":{},"stream":{},"detail":"{}","priority":{}}}}})"),
        stream.process, track_of(number).id, stream.device, stream.id, stream.context, stream.id,
        stream_flags[static_cast<std::size_t>(stream.kind)], stream.priority);
  }

  void add_call(Index number, bool launches) {
    const ApiCall& call = trace_.calls[number];
    begin("cuda_runtime", names_[call.name], call, trace_.threads[call.thread]);
    if (launches) add(FMT_COMPILE(R"(,"bind_id":"{:#x}","flow_out":true)"), number + 1);
    add(FMT_COMPILE(R"(,"args":{{"correlation":{})"), call.correlation);
    if (call.site != 0) add(FMT_COMPILE(R"(,"site":{})"), names_[call.site]);
    if (call.repeated != 0) add(FMT_COMPILE(R"(,"repeated":{})"), names_[call.repeated]);
    if (const auto found = trace_.waits.find(number); found != trace_.waits.end()) {
      const WaitRecord& wait = found->second;
      const auto id_of = [&](Index stream) { return stream != none ? trace_.streams[stream].id : unknown; };
      add(FMT_COMPILE(R"(,"waiting stream":{},"wait_on_stream":{},"wait_on_cuda_event_record_corr_id":{})"),
          id_of(wait.stream), id_of(wait.event_stream),
          wait.event_call != none ? trace_.calls[wait.event_call].correlation : unknown);
    }
    add(FMT_COMPILE("}}}}"));
  }

  void add_knowledge(Index number) {
    const Operation& each = trace_.operations[number];
    if (each.knowledge == Operation::Knowledge::nothing) return;
    add(FMT_COMPILE(R"("known":"{}","after":")"),
        kinds_of_knowledge[static_cast<std::size_t>(each.knowledge)]);
    const auto all = std::ranges::equal_range(trace_.dependencies, number, {}, &Dependency::operation);
    for (const Dependency& one : all)
      add(FMT_COMPILE("{}{}"), &one == &all.front() ? "" : " ", number - one.earlier);
    add(FMT_COMPILE(R"(","numbers":{},{})"), unsigned{each.numbers},
        each.is_given_no_memory ? R"("no memory":1,)" : "");
  }

  void add_operation(Index number) {
    constexpr std::array<std::string_view, 4> categories{"kernel", "gpu_memcpy", "gpu_memset", "kernel"};
    constexpr std::array<std::string_view, 3> directions{"DtoD", "HtoD", "DtoH"};
    constexpr std::array<std::string_view, 3> memories{"", " Pageable", " Pinned"};
    const Operation& each = trace_.operations[number];
    const GpuStream& stream = trace_.streams[each.stream];
    begin(categories[static_cast<std::size_t>(each.kind)], names_[each.name], each, track_of(each.stream));
    if (each.call != none) add(FMT_COMPILE(R"(,"bind_id":"{:#x}","flow_in":true)"), each.call + 1);
    add(FMT_COMPILE(R"(,"args":{{"process":{},"device":{},"context":{},"stream":{},"correlation":{},)"),
        stream.process, stream.device, stream.context, stream.id, each.correlation);
    if (!trace_.dependencies.empty()) add(FMT_COMPILE(R"("number":{},)"), number);
    each.is_task ? add(FMT_COMPILE(R"("task":1,)")) : add_knowledge(number);
    if (each.kind == Operation::Kind::copy)
      add(FMT_COMPILE(R"("detail":"{}{}",)"), directions[static_cast<std::size_t>(each.direction)],
          each.is_migration ? " Migration" : memories[static_cast<std::size_t>(each.host_memory)]);
    if (each.kind != Operation::Kind::kernel) return add(FMT_COMPILE(R"("bytes":{}}}}})"), each.size);
    add(FMT_COMPILE(R"("grid":[{}],"block":[{}],"registers per thread":{},"shared memory":{}}}}})"),
        each.size, each.threads, each.registers, each.shared_bytes);
  }

  const Trace& trace_;
  gzFile file_;
  std::vector<std::string> names_;
  fmt::memory_buffer text_;
  bool is_first_ = true;
  bool is_written_ = true;
};

}  // namespace

void check_may_write_over(const std::filesystem::path& path) {
  std::error_code missing;
  if (!std::filesystem::exists(path, missing)) return;
  constexpr std::string_view ours = R"({"abreastFormat":)";
  std::string head(ours.size(), ' ');
  if (std::filesystem::is_regular_file(path, missing)) {
    const GzipFile file(gzopen(path.c_str(), "rbe"), gzclose);
    if (file && (gzread(file.get(), head.data(), ours.size()) == 0 || head == ours)) return;
  }
  throw ArgumentError(printable(path.string()) +
                      " exists and is not one of abreast's traces, so it is not written over. Give a new "
                      "name, such as trace.json.gz.");
}

void write_trace(const Trace& trace, const std::filesystem::path& path) {
  check_may_write_over(path);
  const std::string partial = fmt::format("{}.{}.partial", path.string(), gettid());
  GzipFile file(gzopen(partial.c_str(), path.extension() == ".gz" ? "wbe1" : "wbeT"), gzclose);
  if (file && Writer(trace, file.get()).write() && gzclose(file.release()) == Z_OK &&
      std::rename(partial.c_str(), path.c_str()) == 0)
    return;
  const std::string reason = std::generic_category().message(errno);
  unlink(partial.c_str());
  throw ArgumentError(
      fmt::format("{} cannot be written: {}. Give another path.", printable(path.string()), reason));
}

}  // namespace abreast::detail::trace
