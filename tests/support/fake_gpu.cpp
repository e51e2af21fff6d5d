#include "support/fake_gpu.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <thread>

#include "system/programs.hpp"

namespace abreast::testing {

using namespace detail;

// The source as both compilers build it. A twin is known by its image.
struct FakeGpu::Code {
  explicit Code(const Source& source)
      : host(source, {}, cache), compiled(compile_module(source, {}, target, cache)) {
    for (const KernelDescription& kernel : compiled.kernels) {
      auto result = compile_batched(compiled, kernel.symbol, target, cache);
      if (auto* twin = std::get_if<BatchedKernel>(&result)) twins.push_back(std::move(*twin));
    }
  }

  static const Code& of(const Source& source) {
    static const Code code(source);
    return code;
  }

  Target target{90, 13000};
  DiskCache cache = DiskCache::from_environment();
  cpu::HostModule host;
  CompiledModule compiled;
  std::vector<BatchedKernel> twins;
};

FakeGpu::FakeGpu(const Source& source) : queues{&legacy_}, code_(Code::of(source)) { instance = this; }

FakeGpu::~FakeGpu() { instance = nullptr; }

void FakeGpu::fail_call(std::size_t number, CUresult status) {
  const std::lock_guard lock(mutex);
  failing_call_ = number;
  failing_status_ = status;
}

void FakeGpu::fail_next(const std::string& function, CUresult status) {
  const std::lock_guard lock(mutex);
  failing_function_ = function;
  failing_status_ = status;
}

void FakeGpu::set_stopped(bool stopped) {
  const std::lock_guard lock(mutex);
  stopped_ = stopped;
}

void FakeGpu::run_by_itself() {
  runs_by_itself_ = stopped_ = true;
  std::thread([this] {
    for (const std::lock_guard lock(mutex);;) {
      if (!run_one()) pause();
    }
  }).detach();
}

void FakeGpu::pause() {
  mutex.unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  mutex.lock();
}

std::vector<std::string> FakeGpu::calls() {
  const std::lock_guard lock(mutex);
  return calls_;
}

std::size_t FakeGpu::count(const std::string& function) {
  return static_cast<std::size_t>(std::ranges::count(calls(), function));
}

std::vector<std::string> FakeGpu::violations() {
  const std::lock_guard lock(mutex);
  return misuses;
}

std::vector<std::string> FakeGpu::leaks() {
  const std::lock_guard lock(mutex);
  std::vector<std::string> alive(blocks.size(), "memory");
  for (const auto& [handle, object] : objects_) alive.push_back(object.first);
  if (context_references != 0) alive.emplace_back("the context");
  if (context_depth != 0) alive.emplace_back("the context, on this thread");
  return alive;
}

CUresult FakeGpu::enter(const std::string& function) {
  const bool needs_no_context = function.starts_with("cuDevice") || function.starts_with("cuCtx") ||
                                function.starts_with("cuGet") || function == "cuInit" ||
                                function == "cuDriverGetVersion";
  const bool releases = function.find("Destroy") != std::string::npos ||
                        function.find("Free") != std::string::npos ||
                        function.find("Release") != std::string::npos || function == "cuModuleUnload" ||
                        function == "cuCtxPopCurrent" || function == "cuStreamEndCapture";
  if (!needs_no_context && !releases && context_depth == 0)
    misuses.push_back(function + " without a current context");
  const bool may_wait =
      function.ends_with("Synchronize") || function.ends_with("Query") || function.starts_with("cuMemHost");
  const auto forbids_it = [](const Queue* each) { return each->capture && each->captures_globally; };
  if (may_wait && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED && std::ranges::any_of(queues, forbids_it))
    misuses.push_back(function + " during a capture in global mode");
  if (releases || function.starts_with("cuGet")) return CUDA_SUCCESS;

  const bool fails = calls_.size() == failing_call_ || function == failing_function_;
  calls_.push_back(function);
  if (!fails) return needs_no_context ? CUDA_SUCCESS : fault_;
  failing_function_.clear();
  // A fault stops all work. After any other error the runtime may give the device up, so the work ends first.
  if (failing_status_ == CUDA_ERROR_ILLEGAL_ADDRESS) fault_ = failing_status_;
  if (fault_ == CUDA_SUCCESS)
    while (run_one()) {
    }
  return failing_status_;
}

void FakeGpu::destroy(void* handle) {
  if (objects_.erase(handle) == 0) misuses.emplace_back("destroyed something twice");
}

FakeGpu::Queue& FakeGpu::queue(CUstream stream) { return stream == nullptr ? legacy_ : get<Queue>(stream); }

// The legacy stream and the blocking ones wait for each other.
void FakeGpu::follow_implicitly(Queue& later) {
  for (Queue* earlier : queues) {
    const bool are_tied =
        &later == &legacy_ ? earlier->is_blocking : later.is_blocking && earlier == &legacy_;
    if (!are_tied || earlier->operations.empty()) continue;
    const auto reached = std::make_shared<bool>(false);
    earlier->operations.push_back({[reached] { *reached = true; }});
    later.operations.push_back({.needs = reached});
  }
}

void FakeGpu::enqueue(CUstream stream, Operation operation) {
  Queue& target = queue(stream);
  if (!target.capture) {
    follow_implicitly(target);
    return target.operations.push_back(std::move(operation));
  }
  Nodes& nodes = *target.capture;
  nodes.push_back(
      {operation.action, nodes.empty() ? std::vector<std::size_t>() : std::vector{nodes.size() - 1}});
}

bool FakeGpu::run_one() {
  std::vector<Queue*> runnable;
  for (Queue* each : queues) {
    if (each->operations.empty()) continue;
    if (const auto& needs = each->operations.front().needs; !needs || *needs) runnable.push_back(each);
  }
  if (runnable.empty() || fault_ != CUDA_SUCCESS) return false;
  auto& operations = runnable[random_() % runnable.size()]->operations;
  const Action action = std::move(operations.front().action);
  operations.front().needs = std::make_shared<bool>(false);  // other streams go on if it waits
  try {
    if (action) action();
  } catch (const Error&) {
    fault_ = CUDA_ERROR_LAUNCH_FAILED;
  }
  operations.pop_front();
  return true;
}

void FakeGpu::run_until(const std::function<bool()>& done) {
  while (runs_by_itself_ && !done() && fault_ == CUDA_SUCCESS) pause();
  while (!done() && run_one()) {
  }
  if (!done() && fault_ == CUDA_SUCCESS) misuses.emplace_back("a wait that would never end");
}

void FakeGpu::run_some() {
  for (auto count = stopped_ ? 0 : random_() % 3; count != 0; --count) run_one();
}

FakeGpu::Action FakeGpu::replay(const Nodes& nodes) {
  return [this, nodes] {
    // Depth-first from the nodes in a random order gives any order that the edges allow.
    std::vector<bool> ran(nodes.size());
    const std::function<void(std::size_t)> run = [&](std::size_t node) {
      if (ran[node]) return;
      ran[node] = true;
      for (const std::size_t earlier : nodes[node].follows) run(earlier);
      if (nodes[node].action) nodes[node].action();
    };
    std::vector<std::size_t> order(nodes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    for (const std::size_t node : order) run(node);
  };
}

FakeGpu::Action FakeGpu::launch(const CUDA_KERNEL_NODE_PARAMS& parameters) {
  const Function& function = *reinterpret_cast<Function*>(parameters.func);
  if (!function.loaded) misuses.emplace_back("a launch that would load its kernel");
  if (!function.stages.empty()) return launch_fused(function, parameters);
  if (function.host == nullptr) {
    const auto word = [&](int index) { return *static_cast<CUdeviceptr*>(parameters.kernelParams[index]); };
    if (!function.ends_a_turn) return copy(word(0), word(1), word(2));
    return [this, state = reinterpret_cast<detail::LoopState*>(word(1)), flag = word(2), mask = word(3)] {
      std::uint64_t bits = 0;
      std::memcpy(&bits, reinterpret_cast<void*>(flag), std::bit_width(mask) / 8 + std::bit_width(mask) % 2);
      state->is_stopped = (bits & mask) != 0 ? 1 : 0;
      loops_again = --state->turns_left != 0 && state->is_stopped == 0;
    };
  }
  const Signature& signature = function.host->description.signature;
  std::vector<std::pair<Dim3, std::vector<std::byte>>> members;
  if (function.twin) {
    const auto* table = static_cast<const std::byte*>(parameters.kernelParams[0]);
    BatchHeader header;
    std::memcpy(&header, table, sizeof header);
    std::uint64_t blocks_so_far = 0;
    for (std::size_t member = 0; member < header.members; ++member) {
      const std::byte* record = table + sizeof header + member * function.twin->record_size;
      BatchGrid grid;
      std::memcpy(&grid, record + function.twin->grid_offset, sizeof grid);
      members.emplace_back(Dim3(grid.x, grid.y, grid.z), std::vector(record, record + signature.size));
      blocks_so_far += members.back().first.count();
    }
    if (blocks_so_far != parameters.gridDimX || header.members > function.twin->capacity)
      misuses.emplace_back("a bad batch");
  } else {
    auto& [grid, packed] = members.emplace_back(
        Dim3(parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ), signature.size);
    for (void** given = parameters.kernelParams; const Parameter& parameter : signature.parameters) {
      std::memcpy(&packed[parameter.offset], *given++, parameter.size);
    }
  }
  std::ranges::shuffle(members, random_);

  const Dim3 block(parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ);
  return [this, host = function.host, members, block, shared = parameters.sharedMemBytes] {
    for (const auto& [grid, packed] : members) {
      for (const Parameter& parameter : host->description.signature.parameters) {
        CUdeviceptr address = 0;
        if (parameter.kind == Parameter::Kind::pointer)
          std::memcpy(&address, &packed[parameter.offset], sizeof address);
        if (address != 0) check_live(address, 0);
      }
      host->run({grid, block, shared, packed.data()}, 0, grid.count());
    }
  };
}

// Its symbol names its stages.
FakeGpu::Function FakeGpu::fused_function(const std::string& symbol) const {
  Function function;
  const std::vector<std::string> words = split_text(symbol, '$');
  for (std::size_t at = 1; at < words.size(); at += 2) {
    const std::vector<std::string> sizes = split_text(words[at + 1], 'x');
    function.stages.emplace_back(
        &host_kernel(std::ranges::find(code_.compiled.kernels, words[at], &KernelDescription::name)->symbol),
        Dim3(std::stoi(sizes[0]), std::stoi(sizes[1]), std::stoi(sizes[2])));
  }
  return function;
}

FakeGpu::Action FakeGpu::launch_fused(const Function& function, const CUDA_KERNEL_NODE_PARAMS& parameters) {
  std::uint32_t most_bytes = 0;
  std::uint32_t alignment = 1;
  for (const auto& [host, block] : function.stages) {
    most_bytes = std::max(most_bytes, host->description.signature.size);
    for (const Parameter& each : host->description.signature.parameters)
      alignment = std::max(alignment, std::min(each.size, 8U));
    if (block.x > parameters.blockDimX) misuses.emplace_back("a stage that is wider than its block");
  }
  const FusedLayout layout(most_bytes, alignment);
  const auto* given = static_cast<const std::byte*>(parameters.kernelParams[0]);
  std::vector<std::size_t> chains(parameters.gridDimX);
  std::iota(chains.begin(), chains.end(), 0);
  std::ranges::shuffle(chains, random_);
  return [=, stages = function.stages, table = std::vector(given, given + FusedLayout::table_size),
          shared = parameters.sharedMemBytes] {
    const auto number_at = [&](std::size_t place) {
      return std::bit_cast<std::uint16_t>(std::array{table.at(place), table.at(place + 1)});
    };
    for (const std::size_t chain : chains) {
      std::size_t record = number_at(2 * chain);
      for (std::size_t stage = number_at(record + layout.stage_offset) - FusedLayout::starts_a_chain;
           stage < FusedLayout::starts_a_chain;
           stage = number_at((record += layout.record_size) + layout.stage_offset))
        stages.at(stage).first->run({1, stages[stage].second, shared, &table[record]}, 0, 1);
    }
  };
}

FakeGpu::Action FakeGpu::copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  const Block* destination = block_at(to, bytes);
  const Block* source = block_at(from, bytes);
  if (destination == nullptr || source == nullptr) misuses.emplace_back("a copy through pageable memory");
  return [=, this] {
    check_live(to, bytes);
    check_live(from, bytes);
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), bytes);
  };
}

FakeGpu::Action FakeGpu::fill(CUdeviceptr to, unsigned value, std::size_t count, std::size_t width) {
  return [=, this] {
    check_live(to, count * width);
    for (std::size_t each = 0; each < count; ++each)
      std::memcpy(reinterpret_cast<void*>(to + each * width), &value, width);
  };
}

void FakeGpu::check_live(CUdeviceptr address, std::size_t bytes) {
  if (block_at(address, bytes) != nullptr) return;
  misuses.emplace_back("work on memory that was freed");
  throw Error("illegal address");
}

std::optional<BatchLayout> FakeGpu::twin_layout(const void* image) const {
  for (const BatchedKernel& twin : code_.twins) {
    // Byte by byte, since the other image's size is unknown. Images of different sizes differ in their
    // headers.
    if (std::ranges::mismatch(
            twin.image, std::ranges::subrange(static_cast<const char*>(image), std::unreachable_sentinel))
            .in1 == twin.image.end()) {
      return twin.layout;
    }
  }
  return std::nullopt;
}

const cpu::HostKernel& FakeGpu::host_kernel(const std::string& symbol) const {
  const std::string& name =
      std::ranges::find(code_.compiled.kernels, symbol, &KernelDescription::symbol)->name;
  return *std::ranges::find_if(
      code_.host.kernels(), [&](const cpu::HostKernel& kernel) { return kernel.description.name == name; });
}

CUresult FakeGpu::allocate(void** address, std::size_t bytes, bool pinned) {
  std::size_t used = bytes;
  for (const auto& [start, block] : blocks) used += block.pinned ? 0 : block.bytes.size();
  if (!pinned && used > memory_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  Block block{std::vector(bytes, std::byte{0xAB}), pinned};
  *address = block.bytes.data();
  blocks.emplace(reinterpret_cast<CUdeviceptr>(*address), std::move(block));
  return CUDA_SUCCESS;
}

const FakeGpu::Block* FakeGpu::block_at(CUdeviceptr address, std::size_t bytes) const {
  auto next = blocks.upper_bound(address);
  if (next == blocks.begin()) return nullptr;
  --next;
  return address + bytes <= next->first + next->second.bytes.size() ? &next->second : nullptr;
}

}  // namespace abreast::testing
