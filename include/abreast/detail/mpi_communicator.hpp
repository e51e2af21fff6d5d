#pragma once

// It is compiled in the user's program, with the user's MPI, so that the library links none.

#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <mutex>
#include <numeric>
#include <utility>

#include "abreast/detail/exchange.hpp"
#include "abreast/error.hpp"

namespace abreast::detail::halo {

inline void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::string text(MPI_MAX_ERROR_STRING, ' ');
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw StateError("MPI failed: " + text.substr(0, static_cast<std::size_t>(length)));
}

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm comm) : given_(comm) {}

  Facts facts() const override {
    Facts facts;
    int size = 0;
    int level = 0;
    check_mpi(MPI_Comm_rank(given_, &facts.rank));
    check_mpi(MPI_Comm_size(given_, &size));
    check_mpi(MPI_Query_thread(&level));
    facts.allows_any_thread = level == MPI_THREAD_MULTIPLE;
    std::vector<int> ranks(static_cast<std::size_t>(size));
    std::iota(ranks.begin(), ranks.end(), 0);
    facts.members = ranks;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    check_mpi(MPI_Comm_group(given_, &group));
    check_mpi(MPI_Comm_group(MPI_COMM_WORLD, &world));
    check_mpi(MPI_Group_translate_ranks(group, size, ranks.data(), world, facts.members.data()));
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    return facts;
  }

  void start_opening() override { check_mpi(MPI_Comm_idup(given_, &comm_, &requests_.emplace_back())); }

  void start_messages(std::span<const Message> sends, std::span<const Message> receives, int tag) override {
    for (const auto& [peer, bytes] : receives)
      check_mpi(MPI_Irecv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer, tag, comm_,
                          &requests_.emplace_back()));
    for (const auto& [peer, bytes] : sends)
      check_mpi(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer, tag, comm_,
                          &requests_.emplace_back()));
  }

  void start_sum(void* values, int count, Scalar type) override {
    const std::map<Scalar, MPI_Datatype> types{{Scalar::uint8, MPI_UINT8_T},
                                               {Scalar::uint32, MPI_UINT32_T},
                                               {Scalar::uint64, MPI_UINT64_T},
                                               {Scalar::float32, MPI_FLOAT},
                                               {Scalar::float64, MPI_DOUBLE}};
    check_mpi(MPI_Iallreduce(MPI_IN_PLACE, values, count, types.at(type), MPI_SUM, comm_,
                             &requests_.emplace_back()));
  }

  void start_all_to_all(std::span<std::int64_t> one_for_each) override {
    check_mpi(MPI_Ialltoall(MPI_IN_PLACE, 1, MPI_INT64_T, one_for_each.data(), 1, MPI_INT64_T, comm_,
                            &requests_.emplace_back()));
  }

  bool test() override {
    int finished = 0;
    check_mpi(
        MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &finished, MPI_STATUSES_IGNORE));
    if (finished != 0) requests_.clear();
    return finished != 0;
  }

  void* function(const char* name) const override { return dlsym(RTLD_DEFAULT, name); }

  void set_published(const std::string& name, bool is_published) override {
    succeeds([&] {
      return (is_published ? MPI_Publish_name : MPI_Unpublish_name)(name.c_str(), MPI_INFO_NULL, "abreast");
    });
  }

  bool is_published(const std::string& name) override {
    std::string port(MPI_MAX_PORT_NAME, ' ');
    return succeeds([&] { return MPI_Lookup_name(name.c_str(), MPI_INFO_NULL, port.data()); });
  }

  void notify(int peer, std::span<const std::byte> notice) override {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(MPI_Isend(notice.data(), static_cast<int>(notice.size()), MPI_BYTE, peer, 0, comm_, &request));
    check_mpi(MPI_Request_free(&request));
  }

  bool take_notice(std::span<std::byte> notice) override {
    int has_come = 0;
    MPI_Status status;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, 0, comm_, &has_come, &status));
    if (has_come == 0) return false;
    check_mpi(MPI_Recv(notice.data(), static_cast<int>(notice.size()), MPI_BYTE, status.MPI_SOURCE, 0, comm_,
                       MPI_STATUS_IGNORE));
    return true;
  }

  void abort() noexcept override { MPI_Abort(MPI_COMM_WORLD, 1); }

 private:
  // The error of a call that has no communicator goes to one of these, which by default end the job.
  template <class Call>
  static bool succeeds(const Call& call) {
    std::array<std::pair<MPI_Comm, MPI_Errhandler>, 2> handlers{{{MPI_COMM_WORLD, {}}, {MPI_COMM_SELF, {}}}};
    for (auto& [comm, handler] : handlers)
      MPI_Comm_get_errhandler(comm, &handler), MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    const int status = call();
    for (auto& [comm, handler] : handlers)
      MPI_Comm_set_errhandler(comm, handler), MPI_Errhandler_free(&handler);
    return status == MPI_SUCCESS;
  }

  MPI_Comm given_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  std::vector<MPI_Request> requests_;
};

inline void check_usable(MPI_Comm comm) {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  if (has_started == 0 || has_ended != 0)
    throw StateError("Halo: MPI is not running. Make it between MPI_Init_thread and MPI_Finalize.");
  int level = 0;
  int is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  if (level < MPI_THREAD_SERIALIZED && is_main == 0)
    throw StateError(
        "Halo: MPI allows calls only from the thread that started it. Make the halo there, or ask for "
        "MPI_THREAD_MULTIPLE.");
  int is_between_groups = 0;
  if (comm != MPI_COMM_NULL) MPI_Comm_test_inter(comm, &is_between_groups);
  if (comm == MPI_COMM_NULL || is_between_groups != 0)
    throw ArgumentError("Halo: the communicator is null or joins two groups. Give one that this rank is in.");
}

/// A channel lasts until MPI_Finalize, which first deletes MPI_COMM_SELF's attributes.
inline std::shared_ptr<Channel> channel_for(MPI_Comm comm, const HaloOptions& options) {
  using Channels = std::vector<std::pair<MPI_Group, std::shared_ptr<Channel>>>;
  static auto& channels = *new Channels;
  static std::mutex mutex;
  check_usable(comm);
  const std::lock_guard lock(mutex);
  MPI_Group group = MPI_GROUP_NULL;
  check_mpi(MPI_Comm_group(comm, &group));
  for (const auto& [known, channel] : channels) {
    int likeness = MPI_UNEQUAL;
    MPI_Group_compare(group, known, &likeness);
    if (likeness == MPI_IDENT) return MPI_Group_free(&group), channel;
  }
  channels.emplace_back(group, make_channel(std::make_unique<MpiCommunicator>(comm), options));
  if (channels.size() == 1) {
    const auto close_all = [](MPI_Comm, int, void*, void*) {
      std::vector<std::shared_ptr<Channel>> all;
      for (auto& [known, channel] : channels) all.push_back(channel), MPI_Group_free(&known);
      close(all);
      return MPI_SUCCESS;
    };
    int key = 0;
    check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_all, &key, nullptr));
    check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
  }
  return channels.back().second;
}

}  // namespace abreast::detail::halo
