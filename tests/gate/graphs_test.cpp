// What the gate makes of programs on the fake GPU, which runs work in any order that it has been allowed.

#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "gate/plain_program.hpp"
#include "support/sanitizers.hpp"

namespace abreast::testing {
namespace {

using namespace detail::gate;
using enum PlainProgram::Kernel;
using Results = std::vector<std::vector<unsigned>>;

// Loops over a random body. Each array belongs to one stream at a time, and changes hands through an event,
// or through the legacy stream's own ordering.
class RandomProgram {
 public:
  explicit RandomProgram(PlainProgram& program) : program_(program) {
    streams_ = {nullptr,
                CU_STREAM_PER_THREAD,
                program.make_stream(CU_STREAM_DEFAULT),
                program.make_stream(),
                program.make_stream(),
                program.make_stream(CU_STREAM_NON_BLOCKING, -1)};
    blocking_ = {streams_[1], streams_[2]};
    for (Array& array : arrays_) renew(array);
  }

  void run_a_loop(unsigned seed) {
    random_.seed(seed);
    std::ranges::shuffle(streams_, random_);
    const unsigned streams = below(2) == 0 ? 1 : 1 + below(4);
    const bool is_tame = below(2) == 0;
    for (Array& array : arrays_) hand(array, streams_[below(streams)]);
    std::vector<std::function<void(unsigned)>> body(1 + below(below(2) == 0 ? 4 : 30));
    for (auto& step : body) step = is_tame || below(4) != 0 ? plain_launch() : other_step(streams);
    const unsigned turns = 100 / static_cast<unsigned>(body.size()) + below(9);
    for (unsigned round = 0; round < 6; ++round) {
      for (unsigned turn = 0; turn < turns; ++turn) {
        for (const auto& step : body) step(round * turns + turn);
      }
      download(any_array());
      if (below(8) == 0) renew(any_array());
    }
    for (const Array& array : arrays_) download(array);
  }

  Results results;

 private:
  struct Array {
    CUdeviceptr address = 0;
    CUdeviceptr table = 0;
    CUstream owner = nullptr;
  };

  unsigned below(unsigned end) { return static_cast<unsigned>(random_() % end); }
  Array& any_array() { return arrays_[below(static_cast<unsigned>(arrays_.size()))]; }

  void renew(Array& array) {
    if (array.address != 0) program_.free(array.address), program_.free(array.table);
    array.address = program_.allocate();
    array.table = program_.table_of(array.address);
  }

  void hand(Array& array, CUstream stream) {
    CUstream last = std::exchange(array.owner, stream);
    const bool is_implied =
        (last == nullptr && blocking_.contains(stream)) || (stream == nullptr && blocking_.contains(last));
    if (last != stream && !is_implied) program_.order(last, stream);
  }

  void download(const Array& array) {
    program_.synchronise(array.owner);
    results.push_back(program_.read(array.address));
  }

  // Some turn from one array to another, as swapped buffers do.
  std::function<void(unsigned)> plain_launch() {
    const auto kernel = std::array{bump, mix, by_pair}[below(3)];
    return [this, kernel, to = below(8), from = below(8), turns = below(3) == 0 ? 1 + below(3) : 1,
            blocks = 1 + below(4) / 3](unsigned turn) {
      const Array& own = arrays_[(to + turn % turns) % arrays_.size()];
      const Array& other = arrays_[from].owner == own.owner ? arrays_[from] : own;
      program_.launch(kernel, own.owner, own.address, other.address, turn, blocks);
    };
  }

  std::function<void(unsigned)> other_step(unsigned streams) {
    return [this, kind = below(7), &to = any_array(), &from = any_array(),
            stream = streams_[below(streams)]](unsigned turn) {
      constexpr std::size_t half = PlainProgram::array_bytes / 2;
      if (kind == 0) return hand(to, stream);
      if (kind == 1) return program_.submit({FillCall{to.address + 4, 2, turn, 4}, to.owner});
      if (kind == 2) return program_.launch(follow, to.owner, to.table, 0, turn);
      if (kind == 3) return program_.launch(count, to.owner, to.address, 0, turn);
      hand(from, to.owner);
      if (kind == 4) return program_.submit({CopyCall{to.address, from.address + half, half}, to.owner});
      program_.launch(kind == 5 ? hidden : mix, to.owner, to.address + half, from.address, turn);
    };
  }

  PlainProgram& program_;
  std::mt19937 random_;
  std::vector<CUstream> streams_;
  std::set<CUstream> blocking_;
  std::array<Array, 8> arrays_{};
};

TEST(GateGraphs, RandomProgramsGiveTheSameResults) {
  const unsigned loops = 60 / thinning;
  const char* given = std::getenv("ABREAST_TEST_SEED");
  const unsigned first = given != nullptr ? loops * static_cast<unsigned>(std::stoul(given)) : 0;
  // The fake GPU's kernels take whatever it says, so the long ones overlap.
  for (const auto& [slowness, milliseconds] : {std::pair(2000, 0.005F), {2000, 0.2F}, {1, 0.005F}}) {
    const auto run = [&](bool has_gate) {
      PlainProgram program(has_gate, slowness);
      program.gpu.kernel_milliseconds = milliseconds;
      RandomProgram random(program);
      for (unsigned loop = 0; loop < loops; ++loop) {
        random.run_a_loop(first + loop);
        if (loop == loops - 3) program.reload_the_module();
      }
      if (has_gate && slowness != 1) {
        EXPECT_GT(program.tally.graphed_launches, 1000);
        EXPECT_GT(milliseconds > 0.1F ? program.tally.overlapped_launches : program.tally.graphs, 0);
      }
      return random.results;
    };
    ASSERT_TRUE(run(true) == run(false)) << slowness << " " << milliseconds;
  }
}

class GateRounds : public ::testing::Test {
 protected:
  using Round =
      std::function<void(PlainProgram&, std::span<const CUdeviceptr>, std::span<const CUstream>, unsigned)>;

  // Runs rounds until the count has passed that, and then as many with no gate.
  void expect_to_reach(Count Tally::* count, std::uint64_t least, const Round& round,
                       float milliseconds = 0.005F) {
    unsigned rounds = 0;
    const auto run = [&](bool has_gate) {
      PlainProgram program(has_gate);
      program.gpu.kernel_milliseconds = milliseconds;
      std::array<CUdeviceptr, 8> arrays{};
      std::array<CUstream, 8> streams{};
      for (std::size_t each = 0; each < arrays.size(); ++each)
        arrays[each] =
            each % 2 == 0 ? program.allocate_neighbours() : arrays[each - 1] + PlainProgram::array_bytes;
      for (CUstream& each : streams) each = program.make_stream();
      const Clock::time_point end = Clock::now() + std::chrono::seconds(60);
      for (unsigned done = 0; has_gate ? program.tally.*count <= least && Clock::now() < end : done < rounds;
           ++done) {
        round(program, arrays, streams, done);
        program.synchronise();
        if (has_gate && ++rounds > 8)
          std::this_thread::sleep_for(std::chrono::milliseconds(20));  // for the assembler
      }
      if (has_gate) {
        EXPECT_GT(program.tally.*count, least);
        graphs = program.tally.graphs;
        rearranged =
            program.tally.batched_launches + program.tally.fused_launches + program.tally.overlapped_launches;
        for (const auto& each : program.tally.obstacles)
          obstacles += std::string(each.kernel.data()) + " " + each.why.data();
      }
      Results results;
      for (const CUdeviceptr each : arrays) results.push_back(program.read(each));
      return results;
    };
    const Results behind_the_gate = run(true);
    EXPECT_EQ(behind_the_gate, run(false));
  }

  std::uint64_t graphs = 0;
  std::uint64_t rearranged = 0;
  std::string obstacles;
};

TEST_F(GateRounds, ALoopWithAChangingScalarAndNoPtxNeedsFewGraphsAndKeepsItsOrder) {
  expect_to_reach(
      &Tally::graphed_launches, 4200, [](PlainProgram& program, auto arrays, auto, unsigned round) {
        for (unsigned step = 0; step < 500; ++step)
          program.launch(hidden, nullptr, arrays[step % 2], arrays[1 - step % 2], 500 * round + step);
      });
  EXPECT_LE(graphs, 4);
  EXPECT_EQ(rearranged, 0);
  EXPECT_THAT(obstacles, ::testing::HasSubstr("mix has no PTX"));
}

TEST_F(GateRounds, APerThreadDefaultStreamGetsGraphs) {
  expect_to_reach(&Tally::graphed_launches, 100,
                  [](PlainProgram& program, auto arrays, auto, unsigned round) {
                    for (unsigned step = 0; step < 20; ++step)
                      program.launch(hidden, CU_STREAM_PER_THREAD, arrays[0], arrays[1], round);
                    program.synchronise(CU_STREAM_PER_THREAD);
                    program.launch(bump, nullptr, arrays[1], 0, program.read(arrays[0])[0]);
                  });
}

TEST_F(GateRounds, IndependentLaunchesOnOneStreamAreBatched) {
  expect_to_reach(&Tally::batched_launches, 200,
                  [](PlainProgram& program, auto arrays, auto, unsigned round) {
                    for (unsigned each = 0; each < 7 * 12; ++each)
                      program.launch(mix, nullptr, arrays[each % 7], arrays[7], round + each, 2);
                  });
}

TEST_F(GateRounds, ChainsOnManyStreamsAreFused) {
  expect_to_reach(&Tally::fused_launches, 1000,
                  [](PlainProgram& program, auto arrays, auto streams, unsigned round) {
                    for (unsigned each = 0; each < 8 * 50; ++each)
                      program.launch(bump, streams[each / 50], arrays[each / 50], 0, round + each);
                  });
}

TEST_F(GateRounds, OneSlowTimingDoesNotKeepAKernelFromBatches) {
  expect_to_reach(
      &Tally::batched_launches, 200, [](PlainProgram& program, auto arrays, auto streams, unsigned round) {
        std::lock_guard(program.gpu.mutex), program.gpu.kernel_milliseconds = round < 8 ? 0.05F : 0.005F;
        for (unsigned each = 0; each < 60; ++each)
          program.launch(bump, streams[each % 6], arrays[each % 6], 0, round, 2);
      });
}

TEST_F(GateRounds, LaterTimingsOfALoneLaunchDoNotUndoFusion) {
  expect_to_reach(&Tally::fused_launches, 20'000,
                  [](PlainProgram& program, auto arrays, auto streams, unsigned round) {
                    std::lock_guard(program.gpu.mutex),
                        program.gpu.kernel_milliseconds = program.tally.fused_launches == 0 ? 0.018F : 0.09F;
                    for (unsigned each = 0; each < 8 * 50; ++each)
                      program.launch(bump, streams[each / 50], arrays[each / 50], 0, round);
                  });
}

TEST_F(GateRounds, AGraphAcrossStreamsFollowsEachOnesEarlierWork) {
  expect_to_reach(&Tally::batched_launches, 500,
                  [](PlainProgram& program, auto arrays, auto streams, unsigned round) {
                    for (unsigned each = 1; each < 6; ++each) {
                      program.submit({FillCall{arrays[each], 1, round, 4}, streams[each]});
                      program.order(streams[6], streams[7]);
                    }
                    for (unsigned each = 0; each < 60; ++each)
                      program.launch(mix, streams[each % 6], arrays[each % 6], arrays[7], round, 2);
                    program.synchronise();
                    program.launch(mix, nullptr, arrays[7], arrays[1 + round % 5], 0);
                  });
}

TEST_F(GateRounds, LongIndependentKernelsOnOneStreamOverlap) {
  const auto round = [](PlainProgram& program, auto arrays, auto, unsigned number) {
    for (const CUdeviceptr array : arrays) program.launch(bump, nullptr, array, 0, number);
  };
  expect_to_reach(&Tally::overlapped_launches, 0, round, 10);
}

TEST_F(GateRounds, AnArraysEndIsNotTakenForItsNeighbour) {
  expect_to_reach(&Tally::batched_launches, 1500,
                  [](PlainProgram& program, auto arrays, auto, unsigned round) {
                    for (unsigned each = 0; each < 40; ++each) {
                      const CUdeviceptr array = arrays[2 * (each % 4)];
                      program.launch(bump, nullptr, array, 0, round, 2);
                      if (each % 3 == 0)
                        program.launch(backward, nullptr, array + PlainProgram::array_bytes, 0, round, 2);
                    }
                  });
}

TEST_F(GateRounds, TheLegacyStreamTakesTurnsWithABlockingOne) {
  expect_to_reach(&Tally::graphed_launches, 500,
                  [](PlainProgram& program, auto arrays, auto, unsigned round) {
                    for (unsigned each = 0; each < 40; ++each)
                      program.launch(hidden, each / 4 % 2 == 0 ? nullptr : CU_STREAM_PER_THREAD, arrays[0],
                                     arrays[1], round + each);
                  });
}

TEST_F(GateRounds, AProgramWithTextureReferencesGetsNoGraph) {
  expect_to_reach(&Tally::held_launches, 200, [](PlainProgram& program, auto arrays, auto, unsigned round) {
    if (round == 0) program.prepare_for("cuTexRefSetAddress_v2");
    for (unsigned step = 0; step < 20; ++step) program.launch(hidden, nullptr, arrays[0], arrays[1], round);
  });
  EXPECT_EQ(graphs, 0);
}

TEST(GateGraphs, AQuietStreamsCallIsNotOvertakenByManyLaterOnes) {
  PlainProgram program(true);
  const CUdeviceptr array = program.allocate();
  const CUdeviceptr flag = program.allocate();
  CUstream busy = program.make_stream();
  CUstream quiet = program.make_stream();
  while (program.tally.held_launches == 0) program.launch(hidden, busy, array, array, 0);
  program.synchronise();
  const auto before = std::ssize(program.gpu.calls());
  program.submit({FillCall{flag, 1, 1, 4}, quiet});
  for (unsigned step = 0; step < 3000; ++step) program.launch(hidden, busy, array, array, step);
  program.synchronise();
  const std::vector<std::string> calls = program.gpu.calls();
  const auto fill = std::ranges::find(calls, "cuMemsetD32Async");
  const auto launches = [](const std::string& call) {
    return call == "cuLaunchKernel" || call == "cuGraphLaunch";
  };
  EXPECT_EQ(std::count_if(calls.begin() + before, fill, launches), 0);
}

TEST_F(GateRounds, KernelsThatMaySignalStayInTurn) {
  expect_to_reach(&Tally::graphed_launches, 2000,
                  [](PlainProgram& program, auto arrays, auto streams, unsigned) {
                    for (unsigned each = 0; each < 80; ++each)
                      program.launch(count, streams[each % 2], arrays[each % 8], 0, each);
                  });
  EXPECT_EQ(rearranged, 0);
  EXPECT_THAT(obstacles, ::testing::HasSubstr("count prints, or uses fences"));
}

TEST_F(GateRounds, AGraphThatCannotBeBuiltOrLaunchedLosesNoLaunch) {
  for (const char* function :
       {"cuGraphInstantiateWithFlags", "cuGraphExecKernelNodeSetParams", "cuGraphLaunch"}) {
    expect_to_reach(&Tally::held_launches, 200,
                    [&](PlainProgram& program, auto arrays, auto, unsigned round) {
                      if (round == 0) program.gpu.fail_next(function, CUDA_ERROR_OUT_OF_MEMORY);
                      for (unsigned step = 0; step < 20; ++step)
                        program.launch(hidden, nullptr, arrays[0], arrays[1], round);
                      if (program.tally.held_launches > 200) {
                        EXPECT_GT(program.gpu.count(function), 0);
                      }
                    });
  }
}

}  // namespace
}  // namespace abreast::testing
