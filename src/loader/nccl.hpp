#pragma once

#include <array>
#include <cstddef>

#include "abreast/stream.hpp"
#include "loader/shared_library.hpp"

namespace abreast::detail {

/// The little of NCCL that is used. It is declared here, since its header comes only with 200 MB of
/// libraries. Its enumerations are ints, and a status of 0 is success.
struct Nccl {
  static constexpr int oldest_version = 21800;
  static constexpr int sum = 0;
  enum class Type : int { uint8 = 1, uint32 = 3, uint64 = 5, float32 = 7, float64 = 8 };
  using Communicator = void*;
  struct Id {
    std::array<std::byte, 128> bytes{};
  };

  SharedLibrary library;
  int version = 0;  // 22809 for 2.28.9

  const char* (*status_string)(int status) = nullptr;
  const char* (*last_error)(Communicator communicator) = nullptr;
  int (*make_id)(Id* id) = nullptr;
  int (*join)(Communicator* communicator, int ranks, Id id, int rank) = nullptr;
  int (*asynchronous_error)(Communicator communicator, int* status) = nullptr;
  int (*start_group)() = nullptr;
  int (*end_group)() = nullptr;
  int (*send)(const void* from, std::size_t count, Type type, int peer, Communicator communicator,
              Stream stream) = nullptr;
  int (*receive)(void* to, std::size_t count, Type type, int peer, Communicator communicator,
                 Stream stream) = nullptr;
  int (*reduce_everywhere)(const void* from, void* to, std::size_t count, Type type, int operation,
                           Communicator communicator, Stream stream) = nullptr;
};

/// The NCCL that the process has loaded already, if it has. Thread-safe. The table lasts as long as the
/// process. Throws DeviceError with the command that installs it.
const Nccl& open_nccl(int driver_version);

}  // namespace abreast::detail
