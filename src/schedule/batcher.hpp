#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <unordered_map>
#include <vector>

#include "abreast/dim3.hpp"
#include "schedule/durations.hpp"
#include "schedule/mark.hpp"

namespace abreast::detail {

enum class Batching : std::uint8_t { automatic, always, never };

struct BatchPolicy {
  Batching batching = Batching::automatic;
  float launch_us = 0;  // what one more launch costs
  std::uint32_t lanes = 1;
};

/// What batching needs to know of a task.
struct Candidate {
  const void* kernel = nullptr;  // null for a task that cannot be batched
  Dim3 block{};
  std::uint64_t blocks = 0;
  std::uint32_t capacity = 0;  // the most launches that one batch of this kernel takes
  bool narrow = false;         // at most one block for each SM
  Priority priority = Priority::ordinary;
  float duration_us = unmeasured;
  float delay_us = 0;  // the longest of the unfinished tasks that it follows outside this window
};

/// Why a group has the members that it has.
enum class Verdict : std::uint8_t {
  alone,
  switched_off,
  runs_long,
  wide_and_unmeasured,
  forced,
  launch_bound,
  lane_bound,
  narrow_and_unmeasured,
};

/// The tasks of one step.
struct Group {
  std::uint32_t first = 0;  // in Batcher::order()
  std::uint32_t size = 0;
  std::uint32_t level = 0;
  Verdict verdict = Verdict::alone;
};

/// Sorts a window's tasks breadth-first, and gathers the launches that are worth running as one.
class Batcher {
 public:
  /// Kernels this short cost more to launch than to run, and their timings are mostly overhead.
  static constexpr float short_us = 20;

  void clear();

  /// Tasks are numbered from 0 as they are added, and `follows` holds numbers.
  void add(const Candidate& candidate, std::span<const std::uint32_t> follows);

  /// Each group comes after all that it depends on.
  std::span<const Group> group(const BatchPolicy& policy);

  /// Task numbers, group by group.
  std::span<const std::uint32_t> order() const { return order_; }

 private:
  // Launches of one Kind on one level may share a batch.
  struct Kind {
    const void* kernel = nullptr;
    Dim3 block;
    bool narrow = false;
    Priority priority = Priority::ordinary;
    std::uint8_t start = 0;  // the rough time at which it can start, so that no member holds up the rest

    friend bool operator==(const Kind&, const Kind&) = default;
  };
  struct HashKind {
    std::size_t operator()(const Kind& kind) const noexcept;
  };
  struct Family {
    std::uint32_t capacity = 0;
    bool narrow = false;
    float duration_us = unmeasured;
    std::uint32_t members = 0;  // on the level at hand
    std::uint32_t head = 0;
    std::uint32_t tail = 0;
  };
  struct Node {
    std::uint32_t level = 0;
    std::uint32_t family = 0;
    std::uint32_t next = 0;
    float end_us = 0;  // counting only the long tasks on the way
    std::uint64_t blocks = 0;
  };

  std::uint32_t family_of(const Candidate& candidate, float start_us);
  void group_level(std::span<const std::uint32_t> tasks, const BatchPolicy& policy);
  void emit(Family& family, Verdict verdict);
  static Verdict judge(const Family& family, std::size_t level_width, const BatchPolicy& policy);

  std::vector<Node> nodes_;
  std::vector<Family> families_;
  std::pmr::unsynchronized_pool_resource memory_;
  std::pmr::unordered_map<Kind, std::uint32_t, HashKind> kinds_{&memory_};
  Kind last_kind_;
  std::uint32_t last_family_ = 0;
  std::vector<std::uint32_t> level_ends_;
  std::vector<std::uint32_t> by_level_;
  std::vector<std::uint32_t> order_;
  std::vector<Group> groups_;
};

}  // namespace abreast::detail
