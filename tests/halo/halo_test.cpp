// Usage, under mpirun: halo_test multiple|funneled [astray]

#include <abreast/halo.hpp>
// It must compile before any other.

#include <gmock/gmock.h>

#include <abreast/abreast.hpp>
#include <algorithm>
#include <atomic>
#include <complex>
#include <numeric>
#include <random>
#include <thread>

namespace {

namespace ab = abreast;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

int rank = 0;
int ranks = 0;
const ab::HaloOptions staged{.transport = ab::HaloTransport::staged};
std::thread::id main_thread;
std::atomic<int> calls_from_other_threads = 0;

// Every rank makes the same one. Owned nodes and ghosts are mixed, and a node may have several ghosts on a
// rank.
struct Pattern {
  struct Link {
    int owner = 0;
    std::size_t node = 0;
    int holder = 0;
    std::size_t ghost = 0;
  };

  Pattern(unsigned seed, std::size_t count) : nodes(count) {
    std::mt19937 random(seed);
    std::vector<std::size_t> order(nodes);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    // With an odd seed, the last rank has no neighbours.
    const int linked = std::max(1, ranks - static_cast<int>(seed % 2));
    for (int holder = 0; holder < linked; ++holder) {
      for (std::size_t ghost = 0; ghost < nodes / 2; ++ghost)
        links.push_back({static_cast<int>(random() % static_cast<unsigned>(linked)),
                         order[nodes - 1 - random() % (nodes / 2)], holder, order[ghost]});
    }
  }

  ab::Halo halo() const {
    ab::HaloLists send;
    ab::HaloLists receive;
    for (const Link& link : links) {
      if (link.owner == rank) send[link.holder].push_back(static_cast<std::int64_t>(link.node));
      if (link.holder == rank) receive[link.owner].push_back(static_cast<std::int64_t>(link.ghost));
    }
    return {MPI_COMM_WORLD, send, receive};
  }

  std::size_t nodes;
  std::vector<Link> links;
};

template <class T>
void check_exchanges(const Pattern& pattern, const ab::Halo& halo, std::size_t width, bool as_plan) {
  std::vector<std::vector<T>> all(static_cast<std::size_t>(ranks), std::vector<T>(pattern.nodes * width));
  for (int next = 0; auto& values : all) {
    for (T& value : values) value = static_cast<T>(static_cast<short>(next++ * 7 % 23 - 5));
  }
  const auto of = [&](int whose) -> std::vector<T>& { return all[static_cast<std::size_t>(whose)]; };
  const auto x = ab::array(of(rank));
  const auto submit = [&] { halo.accumulate(x, width), halo.update(x, width), halo.sum(x); };
  const ab::Plan plan = ab::record([&] { as_plan ? submit() : void(); });

  for (int run = 0; run < 2; ++run) {
    as_plan ? static_cast<void>(plan.run()) : submit();
    for (std::size_t part = 0; part < width; ++part) {
      for (const auto& link : pattern.links)
        of(link.owner)[link.node * width + part] += of(link.holder)[link.ghost * width + part];
      for (const auto& link : pattern.links)
        of(link.holder)[link.ghost * width + part] = of(link.owner)[link.node * width + part];
    }
    for (int other = 1; other < ranks; ++other)
      std::ranges::transform(of(0), of(other), of(0).begin(), [](T a, T b) { return static_cast<T>(a + b); });
    std::ranges::fill(all, std::vector(of(0)));
  }
  EXPECT_TRUE(x.to_vector() == of(rank)) << sizeof(T) << " bytes, width " << width << ", plan " << as_plan;
}

TEST(Halo, RandomPatternsMatchASerialModel) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    const Pattern pattern(seed, seed == 0 ? 40'000 : 10 + 30 * seed);
    const ab::Halo halo = pattern.halo();
    check_exchanges<double>(pattern, halo, 1 + seed, seed < 2);
    check_exchanges<float>(pattern, halo, 3, seed >= 2);
    check_exchanges<std::int8_t>(pattern, halo, 1 + seed, false);
    check_exchanges<std::int16_t>(pattern, halo, 1, true);
    check_exchanges<std::int32_t>(pattern, halo, 2, false);
    check_exchanges<std::int64_t>(pattern, halo, 1, true);
    check_exchanges<std::complex<double>>(pattern, halo, 1, false);
  }
}

// A ghost at each end, around `owned` nodes.
ab::Halo ring(std::int64_t owned, const ab::HaloOptions& options = {}) {
  const int left = (rank + ranks - 1) % ranks;
  const int right = (rank + 1) % ranks;
  ab::HaloLists send;
  ab::HaloLists receive;
  send[left].push_back(1), receive[right].push_back(owned + 1);
  send[right].push_back(owned), receive[left].push_back(0);
  return {MPI_COMM_WORLD, send, receive, options};
}

TEST(Halo, ConsecutiveNodesNeedNoKernel) {
  const int left = (rank + ranks - 1) % ranks;
  for (const std::int64_t count : {3, 20'000}) {
    std::vector<std::int64_t> owned(static_cast<std::size_t>(count));
    std::iota(owned.begin(), owned.end(), 1);
    std::vector<std::int64_t> ghosts = owned;
    for (std::int64_t& ghost : ghosts) ghost += count;
    const ab::Halo halo(MPI_COMM_WORLD, {{(rank + 1) % ranks, owned}}, {{left, ghosts}}, staged);
    const auto values_of = [&](int whose) {
      std::vector<std::int64_t> values(2 * (2 * owned.size() + 2));
      std::iota(values.begin(), values.end(), whose * 1'000'000);
      return values;
    };
    std::vector<std::int64_t> expected = values_of(rank);
    const auto x = ab::array(expected);
    std::copy_n(values_of(left).begin() + 2, 2 * count, expected.begin() + 2 * (count + 1));
    const auto before = ab::counters();
    count == 3 ? halo.update(x, 2) : ab::record([&] { halo.update(x, 2); }).run();
    EXPECT_TRUE(x.to_vector() == expected);
    EXPECT_EQ(ab::counters().launches, before.launches);

    halo.accumulate(x, 2);
    for (std::size_t each = 2; each < 2 * (owned.size() + 1); ++each) expected[each] *= 2;
    EXPECT_TRUE(x.to_vector() == expected);
  }
}

TEST(Halo, MovesAnyTriviallyCopyableType) {
  using Odd = std::array<char, 7>;
  const auto x =
      ab::array(std::vector<Odd>(5, {'a', 'b', 'c', 'd', 'e', 'f', static_cast<char>(rank)})).slice(1, 5);
  ab::zero(x.slice(0, 1));
  ring(2).update(x);
  EXPECT_THAT(x.to_vector()[0], ElementsAre('a', 'b', 'c', 'd', 'e', 'f', (rank + ranks - 1) % ranks));
}

// A line of 2 cells for each rank, whose ghosts reach past its neighbours.
TEST(Halo, AGridExchangesSeveralFieldsAndParams) {
  const std::int64_t cells = std::int64_t{2} * ranks;
  const ab::GridHalo halo =
      ab::Halo::grid(MPI_COMM_WORLD, {.shape = {cells}, .ghosts = {3}, .periodic = {true}});
  ASSERT_THAT(halo.part().shape, ElementsAre(8));
  EXPECT_EQ(halo.part().place, (ab::GridBox{{cells / ranks * rank}, {cells / ranks * (rank + 1)}}));
  std::vector<std::int16_t> expected;
  for (std::int64_t at = 2 * rank - 3; expected.size() < 8; ++at)
    expected.push_back(static_cast<std::int16_t>((at + 4 * cells) % cells));
  const auto with_no_ghosts = [&]<class T>(T nothing) {
    std::vector<T> values(8, nothing);
    std::copy_n(expected.begin() + 3, 2, values.begin() + 3);
    return ab::array(values);
  };
  const auto narrow = with_no_ghosts(std::int16_t{-1});
  auto wide = ab::param(ab::zeros<double>(8));
  const ab::Plan plan = ab::record([&] { halo.update(narrow, wide); });
  wide.set(with_no_ghosts(-1.0));
  plan.run();
  EXPECT_EQ(narrow.to_vector(), expected);
  EXPECT_EQ(wide.value().to_vector(), std::vector<double>(expected.begin(), expected.end()));
  wide.set(ab::zeros<double>(7));
  EXPECT_THAT([&] { plan.run(); }, ThrowsMessage<ab::ArgumentError>(HasSubstr("a Param of 8 x float64")));
}

// A host task on the halo's data holds the exchange back until the owned values have been read.
TEST(Halo, WorkOnOwnedValuesGoesAheadAndWorkOnGhostsFollows) {
  const ab::Halo halo = ring(4);
  for (const bool as_plan : {false, true}) {
    const auto x = ab::array(std::vector(6, 1 + rank));
    const auto inside = ab::pinned<int>(2);
    const auto ghost = ab::empty<int>(1);
    std::ranges::fill(inside.host(), 0);
    const auto submit = [&] {
      const auto has_been_read = [&] {
        const auto until = std::chrono::steady_clock::now() + std::chrono::seconds(20);
        while (std::atomic_ref(inside.data()[1]) == 0 && std::chrono::steady_clock::now() < until)
          std::this_thread::yield();
        EXPECT_NE(std::atomic_ref(inside.data()[1]).load(), 0);
      };
      ab::host_task(has_been_read, {.writes = {x.slice(1, 2)}});
      halo.update(x);
      ab::copy(inside, x.slice(2, 4));
      ab::copy(ghost, x.slice(5, 6));
    };
    as_plan ? static_cast<void>(ab::record(submit).run()) : submit();
    EXPECT_THAT(ghost.to_vector(), ElementsAre(1 + (rank + 1) % ranks));
    ab::wait();
  }
}

TEST(Halo, OnlyLargeMessagesAreCopied) {
  const ab::Halo halo = ring(3, staged);
  const auto steps_for = [&](std::size_t width) {
    const auto x = ab::empty<double>(5 * width);
    return (std::ostringstream() << ab::record([&] { halo.update(x, width); })).str();
  };
  EXPECT_THAT(steps_for(100),
              testing::ContainsRegex("3 tasks.*halo pack.*urgent.*halo messages.*halo unpack.*urgent"));
  EXPECT_THAT(steps_for(100'000),
              testing::ContainsRegex("5 tasks.*halo pack.*copy.*halo messages.*copy.*halo unpack"));
}

TEST(Halo, EveryRankIsToldOfOnesBadListsAndCanGoOn) {
  const int last = ranks - 1;
  const auto making = [&](const ab::HaloLists& send, const ab::HaloLists& receive) {
    return [=] {
      ab::Halo(MPI_COMM_WORLD, rank == last ? send : ab::HaloLists{},
               rank == last ? receive : ab::HaloLists{});
    };
  };
  const auto refused = [](const std::string& text) {
    return ThrowsMessage<ab::ArgumentError>(HasSubstr(text));
  };
  EXPECT_THAT(making({{0, {1, 2}}}, {}),
              refused("send[0] has 2 indices, but rank 0's receive[" + std::to_string(last) + "] has 0"));
  EXPECT_THAT(making({}, {{0, {3}}}), refused("The lists disagree"));
  EXPECT_THAT(making({{0, {-1}}}, {}),
              refused("On rank " + std::to_string(last) + ", send[0] has the index -1"));
  EXPECT_THAT(making({{ranks, {1}}}, {}), refused("names rank " + std::to_string(ranks)));
  EXPECT_THAT(making({{last, {0, 1}}}, {{last, {2, 2}}}), refused("node 2 twice"));
  const auto x = ab::array<int>({1});
  ring(1).sum(x);
  EXPECT_THAT(x.to_vector(), ElementsAre(ranks));
}

TEST(Halo, ServesSubcommunicatorsAndOutlivesThem) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  const ab::Halo halo(half, {}, {});
  MPI_Comm_free(&half);
  const auto x = ab::pinned<int>(1);
  x.host()[0] = 1;
  halo.sum(x);
  EXPECT_EQ(x.host()[0], (ranks + 1 - rank % 2) / 2);
}

TEST(Halo, KeepsToTheThreadLevel) {
  int level = 0;
  MPI_Query_thread(&level);
  calls_from_other_threads = 0;
  ring(1, staged).update(ab::zeros<int>(3)).wait();
  EXPECT_EQ(calls_from_other_threads != 0, level == MPI_THREAD_MULTIPLE);
  if (level == MPI_THREAD_MULTIPLE) return;
  std::thread([] {
    EXPECT_THAT([] { ring(1); }, ThrowsMessage<ab::StateError>(HasSubstr("the thread that started it")));
  }).join();
}

TEST(Halo, OneRankGetsErrorsAsExceptions) {
  const ab::Halo halo(MPI_COMM_SELF, {{0, {0}}}, {{0, {4}}});
  EXPECT_THAT([&] { halo.update(ab::zeros<int>(4)); },
              ThrowsMessage<ab::ArgumentError>(HasSubstr("index 4, which is out of range")));
  EXPECT_THAT([&] { halo.update(ab::zeros<int>(11), 2); },
              ThrowsMessage<ab::ArgumentError>(HasSubstr("values_per_node")));
  EXPECT_THAT([&] { halo.accumulate(ab::zeros<bool>(5)); },
              ThrowsMessage<ab::ArgumentError>(HasSubstr("cannot add bool")));
  EXPECT_THAT([] { ab::record([] { ab::Halo(MPI_COMM_SELF, {}, {}); }); },
              ThrowsMessage<ab::StateError>(HasSubstr("beforehand")));
  const auto x = ab::array<int>({7, 0, 0, 0, 0});
  ab::host_task([] { throw std::runtime_error("planted"); }, {.writes = {x}});
  EXPECT_THAT([&] { halo.update(x).wait(); }, ThrowsMessage<ab::TaskError>(HasSubstr("planted")));
  halo.update(x);
  EXPECT_EQ(x.to_vector()[4], 7);
}

}  // namespace

// MPI's own way to watch its calls.
// NOLINTNEXTLINE(readability-identifier-naming)
int MPI_Testall(int count, MPI_Request* requests, int* flag, MPI_Status* statuses) {
  if (std::this_thread::get_id() != main_thread) ++calls_from_other_threads;
  return PMPI_Testall(count, requests, flag, statuses);
}

int main(int count, char** arguments) {
  testing::InitGoogleMock(&count, arguments);
  main_thread = std::this_thread::get_id();
  int level = 0;
  MPI_Init_thread(
      nullptr, nullptr,
      count > 1 && std::string_view(arguments[1]) == "funneled" ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE,
      &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ring(1).transport() == ab::HaloTransport::nccl) std::puts("It uses NCCL.");
  if (count > 2) (rank == 0 ? ring(1).update(ab::zeros<int>(3)) : ring(1).sum(ab::zeros<int>(3))).wait();
  const int status = RUN_ALL_TESTS();
  // It is left in flight, for MPI_Finalize to finish.
  ring(1).update(ab::zeros<int>(3));
  MPI_Finalize();
  return status;
}
