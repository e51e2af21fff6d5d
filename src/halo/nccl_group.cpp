#include "halo/nccl_group.hpp"

#include <fmt/core.h>

namespace abreast::detail::halo {
namespace {

void check_nccl(const Nccl& nccl, int status, std::string_view doing) {
  if (status == 0) return;
  const std::string_view details = nccl.last_error(nullptr);
  throw DeviceError(
      fmt::format("NCCL failed while {}: {}.", doing, details.empty() ? nccl.status_string(status) : details),
      status);
}

Nccl::Type type_for(Scalar type) {
  switch (type) {
    case Scalar::float32:
      return Nccl::Type::float32;
    case Scalar::float64:
      return Nccl::Type::float64;
    case Scalar::uint32:
      return Nccl::Type::uint32;
    case Scalar::uint64:
      return Nccl::Type::uint64;
    default:
      return Nccl::Type::uint8;
  }
}

}  // namespace

Nccl::Id NcclGroup::make_id(Core& core, const Nccl& nccl) {
  Nccl::Id id;
  core.device().call([&](Stream) { check_nccl(nccl, nccl.make_id(&id), "starting"); }, nullptr);
  return id;
}

NcclGroup::NcclGroup(Core& core, const Nccl& nccl, const Nccl::Id& id, int rank, int size)
    : core_(core), nccl_(nccl) {
  core.device().call(
      [&](Stream) { check_nccl(nccl, nccl.join(&communicator_, size, id, rank), "joining the ranks"); },
      nullptr);
  if (size == 1) return;
  const Buffer scratch = core.device().allocate(sizeof(double), Memory::device);
  sum(scratch.get(), 1, Scalar::float64);
}

// NCCL connects as it captures, so the graph need not run.
void NcclGroup::connect(const std::vector<int>& neighbours) {
  if (neighbours.empty()) return;
  const Buffer scratch = core_.device().allocate(2, Memory::device);
  const std::span bytes(static_cast<std::byte*>(scratch.get()), 2);
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (const int peer : neighbours) {
    sends.push_back({peer, bytes.first(1)});
    receives.push_back({peer, bytes.last(1)});
  }
  messages(sends, receives);
}

std::shared_ptr<Graph> NcclGroup::capture(const std::function<void(Stream)>& queue) {
  this_thread_scope().will_block();
  const std::lock_guard lock(capturing_);
  return core_.naming_faults([&] { return core_.device().capture_collective(queue); });
}

std::shared_ptr<Graph> NcclGroup::messages(std::span<const Message> sends,
                                           std::span<const Message> receives) {
  return capture([&](Stream stream) {
    int status = nccl_.start_group();
    const auto keep_first = [&](int next) { status = status != 0 ? status : next; };
    for (const auto& [peer, bytes] : sends)
      keep_first(nccl_.send(bytes.data(), bytes.size(), Nccl::Type::uint8, peer, communicator_, stream));
    for (const auto& [peer, bytes] : receives)
      keep_first(nccl_.receive(bytes.data(), bytes.size(), Nccl::Type::uint8, peer, communicator_, stream));
    keep_first(nccl_.end_group());
    check_nccl(nccl_, status, "preparing a halo's messages");
  });
}

std::shared_ptr<Graph> NcclGroup::sum(void* values, std::size_t count, Scalar type) {
  return capture([&](Stream stream) {
    check_nccl(
        nccl_,
        nccl_.reduce_everywhere(values, values, count, type_for(type), Nccl::sum, communicator_, stream),
        "preparing a sum");
  });
}

void NcclGroup::check_health() const {
  int status = 0;
  check_nccl(nccl_, nccl_.asynchronous_error(communicator_, &status), "being asked for errors");
  check_nccl(nccl_, status, "exchanging");
}

}  // namespace abreast::detail::halo
