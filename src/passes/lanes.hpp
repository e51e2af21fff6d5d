#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "program/access.hpp"
#include "program/mark.hpp"

namespace abreast::detail {

/// The marks that a step must follow: the latest on each lane.
class Needs {
 public:
  struct Need {
    Mark mark;
    Via via;
  };

  void clear() { needs_.clear(); }

  void add(Mark mark, Via via) {
    for (Need& need : needs_) {
      if (need.mark.lane != mark.lane) continue;
      if (mark.count > need.mark.count) need = {mark, via};
      return;
    }
    needs_.push_back({mark, via});
  }

  std::span<const Need> all() const { return needs_; }

  /// Appends what ties the step to each of these marks, which are among them.
  void explain(std::span<const Mark> marks, std::vector<Via>& reasons) const {
    for (const Mark mark : marks) reasons.push_back(std::ranges::find(needs_, mark, &Need::mark)->via);
  }

 private:
  std::vector<Need> needs_;
};

/// Gives each step a lane, and the fewest waits that it can prove enough.
class Lanes {
 public:
  /// The first `limit` lanes of one kind.
  struct Pool {
    LaneKind kind{};
    std::uint32_t limit = 1;
  };

  struct Choice {
    Lane lane = 0;
    bool shared = false;  // the step would queue behind work that it does not need
  };

  /// May open a lane. The limit is passed only when every lane of the pool is lent.
  Choice choose(const Needs& needs, float duration_us, Pool pool);

  /// Appends a step to `lane`, and fills `after` with the marks on other lanes that it must wait for.
  Mark place(Lane lane, const Needs& needs, float duration_us, std::vector<Mark>& after);

  void reach(Mark mark);

  /// A lent lane is in the hands of a stream callback, and is never chosen.
  void set_lent(Lane lane, bool lent) { lanes_[lane].lent = lent; }

  std::uint32_t size() const { return static_cast<std::uint32_t>(lanes_.size()); }
  LaneKind kind(Lane lane) const { return lanes_[lane].kind; }
  std::uint64_t reached(Lane lane) const { return lanes_[lane].reached; }
  std::uint64_t backlog(Lane lane) const { return lanes_[lane].placed - lanes_[lane].reached; }

 private:
  struct State {
    bool is_in(Pool pool) const { return kind == pool.kind && rank < pool.limit && !lent; }

    LaneKind kind;
    std::uint32_t rank = 0;  // among the lanes of its kind
    std::uint64_t placed = 0;
    std::uint64_t reached = 0;
    std::uint64_t last_wait = 0;       // the step that last added to `known`
    std::vector<std::uint64_t> known;  // how far each other lane has got, once this one's waits are over
    float load_us = 0;
    bool lent = false;
  };

  std::uint64_t implied(Mark mark, Lane lane) const;
  bool free_for(Lane lane, const Needs& needs) const;
  Lane open(LaneKind kind, std::uint32_t rank);

  std::vector<State> lanes_;
};

}  // namespace abreast::detail
