// A libnccl.so.2 for the fake driver, whose messages are files. As NCCL does, it matches them by their order
// alone, and waits for ever.
//
// PRETEND_NCCL is a folder for them. PRETEND_NCCL_FAILS makes joining fail, or with "slowly" hang, and a file
// named "error" in that folder is an asynchronous error.

#include <cuda.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "loader/nccl.hpp"

void pretend_a_waiting_kernel(CUstream stream, const std::function<bool()>& try_to_finish);

namespace {

namespace fs = std::filesystem;
using abreast::detail::Nccl;

constexpr int invalid_usage = 5;
constexpr int remote_error = 6;

fs::path folder() { return std::getenv("PRETEND_NCCL"); }

struct Communicator {
  std::string name;
  int rank = 0;
  int ranks = 0;
  std::map<std::string, int> counts{};

  fs::path next_file(const std::string& link, const char* end) {
    return folder() / (name + link + "-" + std::to_string(counts[link + end]));
  }
};

struct Transfer {
  Communicator* communicator = nullptr;
  char kind = 'm';  // messages and sums have separate connections
  int peer = 0;
  void* data = nullptr;
  std::size_t bytes = 0;
  bool sends = false;

  bool try_to_make() const {
    const auto [from, to] = sends ? std::pair(communicator->rank, peer) : std::pair(peer, communicator->rank);
    const std::string link = kind + std::to_string(from) + "to" + std::to_string(to);
    const char* const end = sends ? "sent" : "received";
    const fs::path file = communicator->next_file(link, end);
    if (sends) {
      std::ofstream(file.string() + ".part")
          .write(static_cast<char*>(data), static_cast<std::streamsize>(bytes));
      fs::rename(file.string() + ".part", file);
    } else {
      if (!fs::exists(file)) return false;
      std::ifstream(file).read(static_cast<char*>(data), static_cast<std::streamsize>(bytes));
      fs::remove(file);
    }
    ++communicator->counts[link + end];
    return true;
  }
};

thread_local std::vector<Transfer> group;
thread_local CUstream its_stream = nullptr;

void queue(CUstream stream, const std::vector<Transfer>& transfers, const std::function<void()>& then) {
  pretend_a_waiting_kernel(stream, [transfers, then, next = std::make_shared<std::size_t>()] {
    for (; *next < transfers.size(); ++*next) {
      if (!transfers[*next].try_to_make()) return false;
    }
    *next = 0;
    then();
    return true;
  });
}

template <class Number>
void queue_sum(void* values, std::size_t count, Communicator* communicator, CUstream stream) {
  const auto all =
      std::make_shared<std::vector<Number>>(count * static_cast<std::size_t>(communicator->ranks));
  std::vector<Transfer> transfers;
  for (const bool sends : {true, false}) {
    for (int peer = 0; peer < communicator->ranks; ++peer)
      transfers.push_back({communicator, 's', peer,
                           sends ? values : all->data() + count * static_cast<std::size_t>(peer),
                           count * sizeof(Number), sends});
  }
  queue(stream, transfers, [=] {
    auto* const sums = static_cast<Number*>(values);
    for (std::size_t each = 0; each < all->size(); ++each)
      sums[each % count] = static_cast<Number>((each < count ? 0 : sums[each % count]) + (*all)[each]);
  });
}

int add_to_the_group(const Transfer& transfer, CUstream stream) {
  group.push_back(transfer);
  its_stream = stream;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int ncclGetVersion(int* version) { return *version = 22809, 0; }
const char* ncclGetErrorString(int) { return "a planted error"; }
const char* ncclGetLastError(void*) { return ""; }

int ncclGetUniqueId(Nccl::Id* id) {
  static int made = 0;
  std::snprintf(reinterpret_cast<char*>(id->bytes.data()), id->bytes.size(), "%d-%d", getpid(), made++);
  return 0;
}

int ncclCommInitRank(Communicator** communicator, int ranks, Nccl::Id id, int rank) {
  const char* const fails = std::getenv("PRETEND_NCCL_FAILS");
  while (fails != nullptr && std::string_view(fails) == "slowly") pause();
  if (fails != nullptr) return invalid_usage;
  *communicator = new Communicator{reinterpret_cast<char*>(id.bytes.data()), rank, ranks};
  return 0;
}

int ncclCommGetAsyncError(Communicator*, int* status) {
  return *status = fs::exists(folder() / "error") ? remote_error : 0, 0;
}

int ncclGroupStart() { return group.clear(), 0; }

int ncclGroupEnd() {
  if (!group.empty()) queue(its_stream, group, [] {});
  return 0;
}

int ncclSend(void* from, std::size_t bytes, Nccl::Type, int peer, Communicator* communicator,
             CUstream stream) {
  return add_to_the_group({communicator, 'm', peer, from, bytes, true}, stream);
}

int ncclRecv(void* to, std::size_t bytes, Nccl::Type, int peer, Communicator* communicator, CUstream stream) {
  return add_to_the_group({communicator, 'm', peer, to, bytes, false}, stream);
}

int ncclAllReduce(const void* from, void* to, std::size_t count, Nccl::Type type, int operation,
                  Communicator* communicator, CUstream stream) {
  if (from != to || operation != Nccl::sum) return invalid_usage;
  const std::map<Nccl::Type, decltype(&queue_sum<float>)> by_type{
      {Nccl::Type::uint8, queue_sum<std::uint8_t>},
      {Nccl::Type::uint32, queue_sum<std::uint32_t>},
      {Nccl::Type::uint64, queue_sum<std::uint64_t>},
      {Nccl::Type::float32, queue_sum<float>},
      {Nccl::Type::float64, queue_sum<double>}};
  by_type.at(type)(to, count, communicator, stream);
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
