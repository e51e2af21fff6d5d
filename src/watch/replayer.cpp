#include "watch/replayer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cuda/graphs.hpp"
#include "program/ranges.hpp"

namespace abreast::detail::watch {
namespace {

bool any_holds(std::span<const Range> ranges, std::uint64_t address) {
  return std::ranges::any_of(ranges,
                             [&](Range range) { return range.begin <= address && address < range.end; });
}

}  // namespace

Replayer::Replayer(const Driver& driver, Device& device, const Sighting& sighting, Movement movement,
                   Surroundings surroundings)
    : driver_(driver),
      device_(device),
      sighting_(sighting),
      movement_(std::move(movement)),
      fixed_(merged(std::move(surroundings.fixed))),
      streams_(sighting.work.streams),
      program_(sighting.work.program) {
  for (Stream stream : surroundings.streams) {
    if (std::ranges::count(streams_, stream) == 0) streams_.push_back(stream);
  }
  if (streams_.empty()) streams_.push_back(nullptr);
  for (const Input& input : sighting.inputs) starts_.push_back(input.range.begin);
  for (const Slot& slot : movement_.slots) {
    if (slot.bits == Slot::Bits::suspected_high_half) may_not_carry_.push_back(slot.input);
  }
  add_results(surroundings.results);
  move_temporaries(surroundings.kept);
  keep_uploads();
  if (streams_.size() > 1)
    device.call([&](Stream) { check(driver.cuEventCreate(&event_, CU_EVENT_DISABLE_TIMING)); }, nullptr);
}

// Its streams may be gone by now, and so may the driver.
Replayer::~Replayer() {
  try {
    device_.call(
        [&](Stream) {
          if (!temporaries_.empty() && counters_.replays != 0) driver_.cuCtxSynchronize();
          if (event_ != nullptr) driver_.cuEventDestroy(event_);
        },
        nullptr);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

// Until its first run, each is copied to address 0.
void Replayer::add_results(std::span<const Range> results) {
  std::vector<bool> is_followed(program_.size());
  for (const Node& node : program_.nodes()) {
    for (const Edge edge : program_.follows(node)) is_followed[edge.node] = true;
  }
  for (const Range result : results) {
    movement_.slots.push_back({program_.size(), 0, static_cast<std::uint32_t>(starts_.size())});
    starts_.push_back(0);
    program_.add({.operation = Copy{nullptr, reinterpret_cast<void*>(result.begin), result.size()}});
    for (std::uint32_t node = 0; node < is_followed.size(); ++node) {
      if (!is_followed[node]) program_.follow({node});
    }
  }
}

// Memory that the call took from the driver, and that nobody keeps for us, is replaced by our own.
void Replayer::move_temporaries(std::span<const Range> kept) {
  std::vector<Range> blocks = sighting_.work.blocks;
  std::erase_if(blocks,
                [&](Range block) { return std::ranges::count(kept, block.begin, &Range::begin) != 0; });
  blocks = merged(std::move(blocks));
  std::vector<Range> others = fixed_;
  others.insert(others.end(), kept.begin(), kept.end());
  for (const Input& input : sighting_.inputs) others.push_back(input.range);
  const auto is_shared = [&](Range block) {
    return std::ranges::any_of(others, [&](Range each) { return each.overlaps(block); });
  };
  const auto refuse = [] {
    throw ArgumentError(
        "allocates memory that cannot be told from its neighbours'. Allocate it once, outside the function");
  };
  if (std::ranges::any_of(blocks, is_shared)) refuse();

  temporaries_.resize(blocks.size());
  for (std::uint32_t node = 0; node < program_.size() && !blocks.empty(); ++node) {
    words_.read(program_[node].operation);
    for (std::uint32_t offset = 0; offset + Words::size_of_one <= words_.bytes();
         offset += Words::size_of_one) {
      const std::uint64_t word = words_.at(offset);
      const auto block = std::ranges::lower_bound(blocks, word, {}, &Range::end);
      if (block == blocks.end() || word < block->begin || (word == block->end && any_holds(others, word)))
        continue;
      if (word == block->end) refuse();
      Buffer& own = temporaries_[static_cast<std::size_t>(block - blocks.begin())];
      if (!own) own = device_.allocate(block->size() + costs::allocation_alignment, Memory::device);
      const auto start = reinterpret_cast<std::uintptr_t>(own.get());
      words_.set(offset,
                 start + (block->begin - start) % costs::allocation_alignment + (word - block->begin));
    }
    program_.replace(node, words_.written());
  }
}

// They are uploaded once, and a replay copies them on the device.
void Replayer::keep_uploads() {
  if (touches(program_.nodes(), sighting_.work.pinned_sources))
    throw ArgumentError("uploads from pinned memory that its kernels use too. Keep that data on the GPU");
  for (const auto& [node, bytes] : sighting_.work.uploads) {
    const Buffer& own = temporaries_.emplace_back(device_.allocate(bytes.size(), Memory::device));
    device_.upload(own.get(), bytes.data(), bytes.size());
    program_.replace(node, Copy{std::get<Copy>(program_[node].operation).to, own.get(), bytes.size()});
  }
}

// A library may queue other work for arrays that overlap.
bool Replayer::accepts(std::span<const std::uint64_t> starts) const {
  const std::vector<Input>& inputs = sighting_.inputs;
  const auto shift = [&](std::size_t input) { return starts[input] - starts_[input]; };
  const auto now = [&](std::size_t input) {
    return Range{starts[input], starts[input] + inputs[input].range.size()};
  };
  const auto is_in_fixed = [&](Range range) {
    const auto next = std::ranges::upper_bound(fixed_, range.begin, {}, &Range::end);
    return next != fixed_.end() && next->overlaps(range);
  };
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (shift(input) == 0) continue;
    if (!movement_.may_move[input]) return false;
    if (inputs[input].seed) continue;
    if (is_in_fixed(now(input)) && !is_in_fixed(inputs[input].range)) return false;
    for (std::size_t other = 0; other < inputs.size(); ++other) {
      if (shift(other) != shift(input) && now(other).overlaps(now(input))) return false;
    }
  }
  const auto would_carry = [&](std::uint32_t input) { return (starts[input] ^ starts_[input]) >> 32 != 0; };
  return std::ranges::none_of(may_not_carry_, would_carry) &&
         std::ranges::all_of(movement_.ties, [&](auto tie) { return shift(tie.first) == shift(tie.second); });
}

template <class Target>
void Replayer::move_slots(Target& target, const Program& program, std::span<const std::uint64_t> from,
                          std::span<const std::uint64_t> to) {
  const std::vector<Slot>& slots = movement_.slots;
  for (auto slot = slots.begin(); slot != slots.end();) {
    if (from[slot->input] == to[slot->input]) {
      ++slot;
      continue;
    }
    const std::uint32_t node = slot->node;
    words_.read(program[node].operation);
    for (; slot != slots.end() && slot->node == node; ++slot) {
      const std::uint64_t start = to[slot->input];
      if (slot->bits == Slot::Bits::all) {
        words_.set(slot->offset, words_.at(slot->offset) + start - from[slot->input]);
      } else if (slot->bits != Slot::Bits::suspected_high_half) {
        words_.set(slot->offset, slot->bits == Slot::Bits::low_half ? start : start >> 32,
                   sizeof(std::uint32_t));
      }
    }
    target.replace(node, words_.written());
  }
}

// Changing a node costs about as much as a launch, so buffers that take turns get a graph each.
Replayer::Instance& Replayer::instance_for(std::span<const std::uint64_t> starts) {
  key_.clear();
  for (std::size_t input = 0; input < sighting_.inputs.size(); ++input) {
    if (!sighting_.inputs[input].seed) key_.push_back(starts[input]);
  }
  if (const auto found = settled_.find(key_)) return *found;
  const bool is_back = std::ranges::find(met_lately_, key_) != met_lately_.end();
  if (is_back && roaming_.graph && counters_.graphs_built < costs::cached_graphs)
    return *settled_.add(key_, std::make_shared<Instance>(std::exchange(roaming_, {})));
  if (met_lately_.size() == costs::remembered_addresses) met_lately_.pop_front();
  met_lately_.push_back(key_);
  return roaming_;
}

Replayer::Outcome Replayer::run(std::span<const std::uint64_t> starts) {
  if (!accepts(starts)) return Outcome::unseen_addresses;
  if (std::ranges::any_of(streams_,
                          [&](Stream each) { return each != nullptr && device_.foreign_graph(each); }))
    return Outcome::stream_is_captured;

  Instance& instance = instance_for(starts);
  if (instance.graph) {
    move_slots(*instance.graph, instance.graph->program(), instance.starts, starts);
  } else {
    Program moved = program_;
    move_slots(moved, moved, starts_, starts);
    auto graph = std::make_unique<StoredGraph>(std::move(moved), CostModel{.sms = device_.info().sms});
    graph->build(device_);
    instance.graph = std::move(graph);
  }
  instance.starts.assign(starts.begin(), starts.end());
  Graph& graph = *instance.graph->replay(counters_).graph;
  device_.call([this, &graph](Stream) { launch(graph); }, nullptr);
  return Outcome::queued;
}

Replayer::Loop Replayer::make_loop(std::span<const std::uint64_t> starts, Flag until) {
  Program moved = program_;
  std::vector<std::uint64_t> all = starts_;
  std::ranges::copy(starts, all.begin());
  move_slots(moved, moved, starts_, all);
  for (Node& result : moved.nodes().subspan(sighting_.work.program.size())) result.operation = Join{};
  StoredGraph body(std::move(moved), {.sms = device_.info().sms});
  Graph& built = body.build(device_);
  Loop made{
      {starts.begin(), starts.end()}, until, device_.allocate(sizeof(LoopState), Memory::device), nullptr};
  made.graph = device_.prepare_loop(built, until, static_cast<LoopState*>(made.state.get()));
  return made;
}

std::optional<Looped> Replayer::loop(std::span<const std::uint64_t> starts, std::size_t times, Flag until) {
  if (until != loop_.until || !std::ranges::equal(starts, loop_.starts)) loop_ = make_loop(starts, until);
  if (!loop_.graph) return std::nullopt;
  return pace_.run(times, [&](std::uint32_t turns) { return run_loop(turns); });
}

LoopState Replayer::run_loop(std::uint32_t turns) {
  if (!loop_.state_on_host) loop_.state_on_host = device_.allocate(sizeof(LoopState), Memory::pinned);
  auto& state = *static_cast<LoopState*>(loop_.state_on_host.get());
  const auto run_and_wait = [&](Stream) {
    const CUdeviceptr on_device = cuda::address_of(loop_.state.get());
    check(driver_.cuMemsetD32Async(on_device, turns, 1, streams_.front()));
    launch(*loop_.graph);
    check(driver_.cuMemcpyAsync(cuda::address_of(&state), on_device, sizeof state, streams_.front()));
    check(driver_.cuStreamSynchronize(streams_.front()));
  };
  device_.call(run_and_wait, nullptr);
  return state;
}

void Replayer::launch(Graph& graph) {
  const auto others = std::span(streams_).subspan(1);
  for (Stream other : others) {
    check(driver_.cuEventRecord(event_, other));
    check(driver_.cuStreamWaitEvent(streams_.front(), event_, 0));
  }
  check(driver_.cuGraphLaunch(static_cast<cuda::CudaGraph&>(graph).executable(), streams_.front()));
  // The work is queued, so a failure here must not have it done again. The host orders it instead.
  const auto follows = [&](Stream other) {
    return driver_.cuStreamWaitEvent(other, event_, 0) == CUDA_SUCCESS;
  };
  if (!others.empty() && (driver_.cuEventRecord(event_, streams_.front()) != CUDA_SUCCESS ||
                          !std::ranges::all_of(others, follows)))
    driver_.cuCtxSynchronize();
}

void Replayer::check(CUresult status) const {
  if (status == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  driver_.cuGetErrorName(status, &name);
  throw DeviceError(fmt::format("Queuing a replay failed with {}.", name), status);
}

bool touches(std::span<const Node> nodes, std::span<const Range> ranges) {
  Words words;
  return std::ranges::any_of(nodes, [&](const Node& node) {
    words.read(node.operation);
    for (std::uint32_t offset = 0; offset < words.bytes(); offset += Words::size_of_one) {
      if (any_holds(ranges, words.at(offset))) return true;
    }
    return false;
  });
}

}  // namespace abreast::detail::watch
