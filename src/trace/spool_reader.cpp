#include "trace/spool_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>

#include "system/symbols.hpp"
#include "trace/builder.hpp"

namespace abreast::detail::trace {
namespace {

// What the spools of one recording add up to.
struct Recording {
  /// A process's own number for a GPU stands, unless another GPU has it.
  std::int64_t number_of_gpu(const std::string& identity, std::int64_t own) {
    if (const auto known = gpu_numbers.find(identity); known != gpu_numbers.end()) return known->second;
    while (builder.trace.gpus.contains(own)) ++own;
    builder.trace.gpus[own];
    return gpu_numbers[identity] = own;
  }

  struct Process {
    MemoryUses memory;
    std::size_t first_operation = 0;
    std::size_t operations = 0;
  };

  ProgramFiles* program = nullptr;
  Builder builder;
  std::vector<Process> processes;
  std::vector<std::uint32_t> nodes;
  std::map<std::string, std::int64_t> gpu_numbers;
  std::map<std::int64_t, std::set<std::int64_t>> ranks_on_gpu;
  std::set<std::string> kernels;
  std::map<Name, Stack> stacks;  // by a name that stands in for the place
  std::map<std::string, std::vector<std::int64_t>> processes_by_note;
};

class SpoolReader {
 public:
  explicit SpoolReader(Recording& recording) : recording_(recording), builder_(recording.builder) {}

  std::unordered_map<spool::TextId, Name> read(const std::filesystem::path& path,
                                               const Progress& progress) && {
    constexpr std::uint32_t largest_record = 1 << 20;
    ByteSource source(path, progress);
    std::string bytes;
    for (std::size_t at = spool::magic.size(); source.append_to(bytes) && at <= bytes.size();
         bytes.erase(0, std::exchange(at, 0))) {
      for (spool::Header header; bytes.size() - at >= sizeof header; at += sizeof header + header.size) {
        std::memcpy(&header, &bytes[at], sizeof header);
        if (header.size > largest_record) return finish();
        if (bytes.size() - at - sizeof header < header.size) break;
        take_any<spool::Process, spool::Text, spool::Call, spool::Work, spool::RangeEdge, spool::Overhead,
                 spool::Gpu, spool::Context, spool::Stream, spool::Note, spool::Setting, spool::Start,
                 spool::End, spool::Allocation, spool::Arguments, spool::Library>(
            header.kind, std::string_view(bytes).substr(at + sizeof header, header.size));
      }
    }
    return finish();
  }

 private:
  template <class... Records>
  void take_any(spool::Kind kind, std::string_view bytes) {
    const auto take_if_fits = [&]<class Record>(Record record) {
      if (kind != Record::kind || bytes.size() < sizeof record) return;
      bytes.copy(reinterpret_cast<char*>(&record), sizeof record);
      rest_ = bytes.substr(sizeof record);
      take(record);
    };
    (take_if_fits(Records{}), ...);
  }

  Name name_of(spool::TextId id) const {
    const auto found = texts_.find(id);
    return found == texts_.end() ? 0 : found->second;
  }

  Time time_of(spool::Time time) {
    constexpr Time most = INT64_MAX / 4;
    const Time moved = std::clamp<Time>(time, 0, most) + std::clamp(process_.to_wall_clock, -most, most);
    last_time_ = std::max(last_time_, moved);
    return moved;
  }

  void note(std::string_view text) {
    std::vector<std::int64_t>& processes = recording_.processes_by_note[std::string(text)];
    if (processes.empty() || processes.back() != process_.id) processes.push_back(process_.id);
  }

  void take(const spool::Process& process) { process_ = process; }
  void take(const spool::Work& work) { work_.push_back(work); }
  void take(const spool::Gpu& gpu) { gpus_[gpu.device] = gpu; }
  void take(const spool::Context& context) { contexts_[context.id] = context; }
  void take(const spool::Stream& stream) { streams_.push_back(stream); }
  void take(const spool::Note& given) { note(builder_.trace.names[name_of(given.text)]); }
  void take(const spool::Allocation& allocation) { memory_.add(allocation); }
  void take(const spool::Arguments& arguments) { memory_.add(arguments); }
  void take(const spool::Start&) { has_started_ = true; }
  void take(const spool::End& end) { end_ = end; }

  void take(const spool::Library& library) {
    if (builder_.trace.library.empty()) builder_.trace.library = builder_.trace.names[name_of(library.name)];
  }

  void take(const spool::Setting& setting) {
    Trace& trace = builder_.trace;
    trace.settings.emplace(trace.names[name_of(setting.name)], trace.names[name_of(setting.value)]);
  }

  void take(const spool::Text& text) {
    Names& names = builder_.trace.names;
    if (text.form == spool::Text::Form::stack) {
      Stack& stack =
          recording_.stacks[texts_[text.id] = names.add(fmt::format("stack {}", recording_.stacks.size()))];
      std::istringstream lines{std::string(rest_)};
      for (Frame frame;
           lines >> std::hex >> frame.offset && lines.ignore() && std::getline(lines, frame.file);)
        stack.push_back(frame);
    } else if (text.form == spool::Text::Form::python_stack) {
      take_python_stack(text.id);
    } else if (text.form == spool::Text::Form::addresses) {
      memory_.add(text.id, rest_);
    } else if (text.form == spool::Text::Form::symbol) {
      texts_[text.id] = names.add(demangle_symbol(*recording_.kernels.emplace(rest_).first));
    } else {
      texts_[text.id] = names.add(rest_);
    }
  }

  void take_python_stack(spool::TextId id) {
    std::vector<PythonLine> frames;
    std::istringstream lines{std::string(rest_)};
    for (PythonLine frame;
         lines >> frame.line >> frame.function && lines.ignore() && std::getline(lines, frame.file);)
      frames.push_back(frame);
    if (frames.empty()) return;
    const auto& [file, function, line] = frames.front();
    Names& names = builder_.trace.names;
    texts_[id] = names.add(fmt::format("{}:{}{}", file.substr(file.rfind('/') + 1), line,
                                       function == "<module>" ? "" : " in " + function));
    if (recording_.program != nullptr) repeated_[id] = names.add(recording_.program->repeated(frames));
  }

  void take(const spool::Call& call) {
    const auto repeated = repeated_.find(call.site);
    builder_.add(ApiCall{time_of(call.start), time_of(call.end), call.correlation, name_of(call.name), none,
                         name_of(call.site), repeated != repeated_.end() ? repeated->second : 0},
                 {process_.id, call.thread});
    const StreamKey stream{unknown, process_.id, 0, call.stream != spool::no_stream ? call.stream : unknown};
    const std::int64_t event = call.event != 0 ? static_cast<std::int64_t>(call.event) : unknown;
    if (call.role == spool::Call::Role::launches) launches_.push_back(call.correlation);
    if (call.role == spool::Call::Role::records_event)
      builder_.event_records.push_back({call.correlation, stream, event});
    if (call.role == spool::Call::Role::waits) builder_.waits.push_back({call.correlation, stream, event});
  }

  void take(const spool::RangeEdge& edge) {
    auto& open = open_ranges_[{edge.key, (edge.key & spool::RangeEdge::any_thread) != 0 ? 0 : edge.thread}];
    if (edge.name != 0) return open.push_back(edge);
    if (open.empty()) return;
    add_range(open.back(), time_of(edge.time));
    open.pop_back();
  }

  void take(const spool::Overhead& each) {
    builder_.trace.overheads.push_back(
        {time_of(each.start), time_of(each.end),
         each.is_loading != 0 ? Overhead::Kind::loading : Overhead::Kind::profiler, process_.id});
  }

  void add_range(const spool::RangeEdge& begin, Time end) {
    const Time start = time_of(begin.time);
    builder_.add(HostRange{start, std::max(start, end), name_of(begin.name)}, {process_.id, begin.thread});
  }

  std::uint32_t context_of(std::uint32_t id) const {
    const auto found = contexts_.find(id);
    return found == contexts_.end() ? id : found->second.runs_in;
  }

  std::int64_t gpu_of(std::uint32_t device) {
    const auto [known, is_new] = gpu_numbers_.try_emplace(device);
    if (!is_new) return known->second;
    const spool::Gpu& gpu = gpus_[device];
    const Names& names = builder_.trace.names;
    const std::int64_t number = known->second = recording_.number_of_gpu(
        gpu.identity != 0 ? std::string(names[name_of(gpu.identity)]) : std::to_string(device), device);
    builder_.trace.gpus[number] = {std::string(names[name_of(gpu.name)]),
                                   gpu.sms,
                                   gpu.threads_per_sm,
                                   gpu.registers_per_sm,
                                   gpu.shared_per_sm,
                                   gpu.blocks_per_sm,
                                   gpu.warp_size,
                                   gpu.compute_capability};
    recording_.ranks_on_gpu[number].insert(process_.rank);
    return number;
  }

  void add_operation(const spool::Work& work) {
    using Sort = spool::Work::Sort;
    Operation operation{.start = time_of(work.start),
                        .end = time_of(work.end),
                        .correlation = work.correlation,
                        .size = work.size,
                        .name = name_of(work.name),
                        .number = static_cast<Index>(recording_.nodes.size()),
                        .threads = work.threads,
                        .shared_bytes = work.shared_bytes,
                        .registers = static_cast<std::uint16_t>(work.registers),
                        .is_migration = work.is_migration != 0};
    if (work.sort != Sort::kernel)
      operation.kind = work.sort == Sort::memset ? Operation::Kind::memset : Operation::Kind::copy;
    if (work.sort == Sort::upload) operation.direction = Operation::Direction::upload;
    if (work.sort == Sort::download) operation.direction = Operation::Direction::download;
    if (work.host_memory <= spool::Work::HostMemory::pinned)
      operation.host_memory = static_cast<Operation::HostMemory>(work.host_memory);
    recording_.nodes.push_back(work.node);
    builder_.add(operation, {gpu_of(work.device), process_.id, context_of(work.context), work.stream});
  }

  void note_what_is_missing() {
    constexpr std::ptrdiff_t more_than_chance = 16;
    if (!end_) return note("was killed, or is still running. Its last moments are missing.");
    if (end_->is_whole == 0) return;
    if (std::ranges::count(work_, 0, &spool::Work::start) != 0)
      note("ended while some of its GPU work had not, and that work is left out. Wait for the GPU first.");
    const std::uint32_t last =
        work_.empty() ? 0 : std::ranges::max(work_, {}, &spool::Work::correlation).correlation;
    if (std::ranges::count_if(launches_, [&](std::uint32_t launch) { return launch > last; }) >
        (work_.empty() ? 0 : more_than_chance))
      note(
          "launched kernels that CUPTI did not report. CUPTI serves one profiler at a time, so turn off any "
          "in the program, "
          "such as torch.profiler, or explain that one's trace.");
  }

  // Streams, contexts and GPUs may be described after their work.
  std::unordered_map<spool::TextId, Name> finish() {
    for (const spool::Stream& stream : streams_) {
      builder_.stream_facts[{process_.id, context_of(stream.context), stream.id}] = {
          static_cast<StreamFacts::Kind>(stream.flag <= spool::Stream::Flag::legacy_default
                                             ? stream.flag
                                             : spool::Stream::Flag::unstated),
          stream.priority};
    }
    for (const auto& [id, context] : contexts_)
      builder_.stream_facts[{process_.id, context.runs_in, context.default_stream}].kind =
          StreamFacts::Kind::legacy_default;
    const std::size_t first = builder_.trace.operations.size();
    for (const spool::Work& work : work_) {
      if (work.start != 0) add_operation(work);
    }
    recording_.processes.push_back({std::move(memory_), first, builder_.trace.operations.size() - first});
    for (const auto& [key, open] : open_ranges_) {
      for (const spool::RangeEdge& begin : open) add_range(begin, last_time_);
    }
    if (has_started_ || !work_.empty()) note_what_is_missing();
    return std::move(texts_);
  }

  Recording& recording_;
  Builder& builder_;
  std::string_view rest_;  // of the record being taken
  spool::Process process_;
  bool has_started_ = false;
  std::optional<spool::End> end_;
  Time last_time_ = 0;
  std::unordered_map<spool::TextId, Name> texts_;
  std::unordered_map<spool::TextId, Name> repeated_;  // by site
  MemoryUses memory_;
  std::vector<spool::Work> work_;
  std::vector<std::uint32_t> launches_;
  std::vector<spool::Stream> streams_;
  std::map<std::uint32_t, spool::Context> contexts_;
  std::map<std::uint32_t, spool::Gpu> gpus_;
  std::map<std::uint32_t, std::int64_t> gpu_numbers_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::vector<spool::RangeEdge>> open_ranges_;
};

void put_places_for_stacks(Recording& recording, std::span<const Stack> stacks,
                           std::unordered_map<spool::TextId, Name>& texts) {
  const std::vector<std::string> places = recording.program != nullptr
                                              ? recording.program->places(stacks, recording.kernels)
                                              : std::vector<std::string>(stacks.size());
  Trace& trace = recording.builder.trace;
  std::unordered_map<Name, Name> replaced;
  for (std::size_t each = 0; const auto& [name, stack] : recording.stacks)
    replaced[name] = trace.names.add(places[each++]);
  const auto replace = [&](Name& name) {
    if (const auto found = replaced.find(name); found != replaced.end()) name = found->second;
  };
  for (ApiCall& call : trace.calls) replace(call.site);
  for (auto& [id, name] : texts) replace(name);
}

void add_dependencies(Recording& recording, std::span<const Stack> stacks) {
  Trace& trace = recording.builder.trace;
  std::unordered_map<Name, KernelUses> kernels;
  const bool has_arguments =
      std::ranges::any_of(recording.processes, [](const auto& each) { return !each.memory.is_empty(); });
  if (recording.program != nullptr && has_arguments && !trace.gpus.empty()) {
    const auto capability = static_cast<int>(trace.gpus.begin()->second.compute_capability);
    for (auto& [symbol, uses] : recording.program->uses(stacks, recording.kernels, capability))
      kernels[trace.names.add(demangle_symbol(symbol))] = std::move(uses);
  }
  for (Recording::Process& process : std::exchange(recording.processes, {})) {
    std::move(process.memory)
        .find_dependencies(std::span(trace.operations).subspan(process.first_operation, process.operations),
                           kernels, trace.dependencies);
  }
}

}  // namespace

bool is_spool(const std::filesystem::path& file) {
  std::string head(spool::magic.size(), ' ');
  std::ifstream(file, std::ios::binary).read(head.data(), std::ssize(head));
  return head == spool::magic;
}

Spooled read_spools(std::span<const std::filesystem::path> files, const Progress& progress,
                    ProgramFiles* program) {
  Recording recording;
  recording.program = program;
  Spooled spooled;
  for (double done = 0; const std::filesystem::path& file : files) {
    spooled.texts = SpoolReader(recording).read(
        file, [&](double part) { progress((done + part) / static_cast<double>(files.size())); });
    ++done;
  }
  std::vector<Stack> stacks;
  stacks.reserve(recording.stacks.size());
  for (auto& [name, stack] : recording.stacks) stacks.push_back(std::move(stack));
  put_places_for_stacks(recording, stacks, spooled.texts);
  add_dependencies(recording, stacks);

  Trace& trace = recording.builder.trace;
  trace.format = Trace::Format::abreast;
  for (const auto& [gpu, ranks] : recording.ranks_on_gpu) {
    if (ranks.size() == 1 && *ranks.begin() >= 0) trace.gpus[gpu].rank = static_cast<int>(*ranks.begin());
  }
  for (const auto& [note, processes] : recording.processes_by_note) {
    trace.notes.push_back(
        fmt::format("Process {}{} {}", processes.front(),
                    processes.size() > 1 ? fmt::format(", like {} more,", processes.size() - 1) : "", note));
  }
  spooled.nodes = std::move(recording.nodes);
  spooled.trace = std::move(recording.builder).finish();
  return spooled;
}

}  // namespace abreast::detail::trace
