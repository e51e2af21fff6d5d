#include "abreast/detail/exchange.hpp"

#include <fmt/format.h>

#include <bit>
#include <climits>
#include <numeric>

#include "front/params.hpp"
#include "front/storage.hpp"
#include "front/wording.hpp"
#include "halo/channel.hpp"
#include "halo/grid.hpp"
#include "halo/sums.hpp"
#include "system/programs.hpp"

namespace abreast::detail::halo {
namespace {

// Up to this size, kernels use a pinned buffer itself, which saves a step. Past it, a copy engine is faster,
// and leaves the SMs sooner.
constexpr std::size_t max_direct_bytes = std::size_t{128} << 10;

Column column_for(const Operand& array, const char* verb) {
  const ParamState* param = param_of(array);
  const OwnedOperand value = param != nullptr ? param->get() : OwnedOperand(array);
  if (value.get().kind != Operand::Kind::array)
    throw ArgumentError(fmt::format("{}: it is given something that is not an array. Give it arrays.", verb));
  if (param != nullptr) fix_size(*param, verb);
  return {array, view_of(value.get())};
}

// Unlike a kernel, a copy needs no room on the SMs.
Task copy_as(const char* name, const Bytes& to, const Bytes& from) {
  return submit_copy(std::array{operand_of(to), operand_of(from)}, name);
}

Task follow_users_of(const Bytes& buffer) {
  const Operand operand = operand_of(buffer);
  return submit(view_of(operand).storage->core, JoinCall{}, "halo end", {&operand, 1});
}

Bytes run_in(const Column& column, const Side& side) {
  const Stretch run = side.stretches.front();
  return bytes_in(column.now).slice(run.first * column.node_bytes, run.last * column.node_bytes);
}

Agreed agree_on(Channel& channel, Proposal proposal, const HaloOptions& options) {
  constexpr const char* variable = "ABREAST_HALO_TRANSPORT";
  std::string& problem = proposal.problem;
  if (problem.empty()) problem = problem_with(proposal.send, proposal.receive, channel.size());
  const bool has_timeout = options.timeout.count() > 0;
  proposal.timeout = has_timeout ? options.timeout : HaloOptions().timeout;
  if (!has_timeout) problem = "the timeout is not a positive time. Give one, or infinity.";
  proposal.transport = options.transport;
  try {
    const std::string named = environment_variable(variable);
    if (options.transport == HaloTransport::best && !named.empty())
      proposal.transport = transport_named(named, variable);
  } catch (const ArgumentError& error) {
    problem = error.what();
  }
  if (const Runtime wanted = options.runtime ? *options.runtime : Runtime(); wanted != channel.runtime())
    problem = fmt::format(
        "an earlier halo of these ranks is on {}, and this one on {}. Use one device for each rank.",
        channel.runtime().device_info().id, wanted.device_info().id);
  return channel.agree(std::move(proposal));
}

}  // namespace

class Exchange::State {
 public:
  State(std::shared_ptr<Channel> channel, Agreed outcome, const GridShare& share, Seconds timeout)
      : agreed(std::move(outcome)),
        part(share.part),
        channel_(std::move(channel)),
        timeout_(timeout),
        owned_(runtime_, share.send, part.shape, share.sent),
        ghosts_(runtime_, share.receive, part.shape, share.received) {}

  // A rank that failed here would leave the others waiting.
  static std::shared_ptr<State> make(const std::shared_ptr<Channel>& channel, const GridShare& share,
                                     const HaloOptions& options, const std::string& problem) {
    Agreed agreed = agree_on(
        *channel, {.send = share.send, .receive = share.receive, .grid = share.digest, .problem = problem},
        options);
    try {
      return std::make_shared<State>(channel, std::move(agreed), share, options.timeout);
    } catch (const Error& error) {
      channel->end_job(error.what());
      throw;
    }
  }

  // Other ranks would wait for a call that threw here, or that Ctrl-C cut short.
  template <class Submit>
  Task or_end_job(const Submit& submit) {
    const Scope& scope = this_thread_scope();
    if (scope.recording == nullptr) refuse_in_capture(core_, "Halo");
    scope.put_off_signals();
    try {
      std::optional<Urgent> urgent;  // which would give them a graph of their own
      if (scope.recording == nullptr || !uses_nccl()) urgent.emplace();
      return submit();
    } catch (const Error& error) {
      channel_->end_job(error.what());
      throw;
    }
  }

  Task exchange(Call::Kind kind, std::span<const Field> fields) {
    const bool adds = kind == Call::Kind::accumulate;
    Call call{kind, agreed.number};
    const std::vector<Column> columns = checked_columns(adds ? "accumulate" : "update", fields, call);
    const DeviceSide& from = adds ? ghosts_ : owned_;
    const DeviceSide& to = adds ? owned_ : ghosts_;
    if (channel_->size() == 1 && from.nodes.empty()) return {};

    const Column& first = columns.front();
    if (!adds && columns.size() == 1 && may_use_in_place(first)) return update_in_place(call, first);
    const Room room =
        rooms_.find({first.stride, adds ? Rooms::Use::accumulate : Rooms::Use::update, columns.size() > 1},
                    param_of(first.array) != nullptr ? first.array.data : first.now.data,
                    [&] { return make_room(call, from, to, first.stride, columns.size()); });
    const bool may_copy = !uses_nccl() && columns.size() == 1 && param_of(first.array) == nullptr;
    if (may_copy && from.is_one_run) {
      copy_as("halo pack", room.out.messages, run_in(first, from));
    } else if (!from.nodes.empty()) {
      for (const Column& column : columns) packer_.pack(room.out.packed, column, &from);
      if (!room.out.are_one()) copy(room.out.messages, room.out.packed);
    }
    Task messages =
        uses_nccl() ? channel_->submit(call, timeout_, room.graph, std::array{operand_of(room.out.messages)},
                                       std::array{operand_of(room.in.messages)})
                    : send_by_mpi(call, room, from, to, first.stride);
    if (to.nodes.empty()) return messages;
    if (may_copy && to.is_one_run && !adds)
      return copy_as("halo unpack", run_in(first, to), room.in.messages);

    if (!room.in.are_one()) copy(room.in.packed, room.in.messages);
    Task last;
    for (const Column& column : columns) {
      last = adds ? packer_.add(column, room.in.packed, to, word_to_add(column.now.element, "accumulate"))
                  : packer_.unpack(column, room.in.packed, &to);
    }
    // The task that is returned must follow every field's.
    const bool needs_a_join = columns.size() > 1 && this_thread_scope().recording == nullptr;
    return needs_a_join ? follow_users_of(room.in.packed) : last;
  }

  Task sum(const Operand& array) { return sums_.submit(column_for(array, "sum")); }

  const Agreed agreed;
  const GridPart part;

 private:
  bool uses_nccl() const { return agreed.transport == HaloTransport::nccl; }

  // Each field starts where its widest words can, which is the same on every rank.
  std::vector<Column> checked_columns(const char* verb, std::span<const Field> fields, Call& call) const {
    std::vector<Column> columns;
    std::size_t stride = 0;
    std::size_t widest = 1;
    const auto round_up = [&](std::size_t word) { return stride = (stride + word - 1) / word * word; };
    for (const auto& [array, values_per_node] : fields) {
      Column& column = columns.emplace_back(column_for(array, verb));
      if (call.kind == Call::Kind::accumulate) word_to_add(column.now.element, verb);
      check_size(verb, column.now, values_per_node);
      column.node_bytes = values_per_node * column.now.element.size;
      const std::size_t word = std::size_t{1} << std::countr_zero(column.node_bytes | 8);
      column.offset = round_up(word);
      stride += column.node_bytes;
      widest = std::max(widest, word);
      if (columns.size() > 1)
        call.other_fields = mixed(call.other_fields, column.now.element, values_per_node);
    }
    call.element = columns.front().now.element;
    call.values = fields.front().values_per_node;
    round_up(widest);
    for (Column& column : columns) column.stride = stride;
    for (const Side* side : {&owned_, &ghosts_}) {
      for (const auto& [peer, nodes] : side->neighbours) {
        if (nodes.last - nodes.first > INT_MAX / stride)
          throw ArgumentError(fmt::format(
              "{}: the message for rank {} would be 2 GiB or more. Use several halos.", verb, peer));
      }
    }
    return columns;
  }

  void check_size(const char* verb, const View& x, std::size_t values_per_node) const {
    if (values_per_node == 0 || values_per_node > INT_MAX / x.element.size || x.size % values_per_node != 0)
      throw ArgumentError(
          fmt::format("{}: {} elements do not make nodes of {} values each. Check values_per_node.", verb,
                      x.size, values_per_node));
    const auto nodes = static_cast<std::int64_t>(x.size / values_per_node);
    if (!part.shape.empty() &&
        nodes != std::reduce(part.shape.begin(), part.shape.end(), std::int64_t{1}, std::multiplies()))
      throw ArgumentError(
          fmt::format("{}: the array has {} cells, but this rank's part of the grid has {} with its ghosts. "
                      "Give it that shape.",
                      verb, nodes, fmt::join(part.shape, " x ")));
    for (const auto& [name, side] : {std::pair("send", &owned_), std::pair("receive", &ghosts_)}) {
      if (!side->nodes.empty() && side->distinct.back() >= nodes)
        throw ArgumentError(
            fmt::format("{}: {} has the index {}, which is out of range for an array of {} nodes. Give the "
                        "whole array, with its ghosts.",
                        verb, name, side->distinct.back(), nodes));
    }
  }

  // Several fields' values alternate, which is slow to write across the bus.
  Buffers make_buffers(std::size_t bytes, std::size_t fields) const {
    const bool is_staged = agreed.transport == HaloTransport::staged;
    const Bytes messages = is_staged ? runtime_.pinned<std::byte>(bytes) : shareable_bytes(core_, bytes);
    return {
        is_staged && (bytes > max_direct_bytes || fields > 1) ? runtime_.empty<std::byte>(bytes) : messages,
        messages};
  }

  Room make_room(const Call& call, const DeviceSide& from, const DeviceSide& to, std::size_t stride,
                 std::size_t fields) const {
    Room room{make_buffers(from.nodes.size() * stride, fields),
              make_buffers(to.nodes.size() * stride, fields)};
    if (!uses_nccl()) return room;
    room.graph = channel_->capture(call, timeout_, [&](NcclGroup& nccl) {
      return nccl.messages(from.messages_in(room.out.messages, stride),
                           to.messages_in(room.in.messages, stride));
    });
    return room;
  }

  // NCCL may register the memory that it is given, and only a plan keeps an array for as long as its graph.
  bool may_use_in_place(const Column& column) const {
    return uses_nccl() && this_thread_scope().recording != nullptr && param_of(column.array) == nullptr &&
           !is_pinned(column.now) && ghosts_.has_a_run_for_each && !ghosts_.nodes.empty();
  }

  // The ghosts need no unpacking, and the owned nodes no packing if they too lie together.
  Task update_in_place(const Call& call, const Column& column) {
    const bool packs = !owned_.has_a_run_for_each || sends_ghosts_;
    const auto make = [&] { return Room{make_buffers(owned_.nodes.size() * column.stride, 1)}; };
    const Room room =
        packs ? rooms_.find({column.stride, Rooms::Use::packing_alone}, column.now.data, make) : Room{};
    if (packs) packer_.pack(room.out.packed, column, &owned_);
    const auto graph = channel_->capture(call, timeout_, [&](NcclGroup& nccl) {
      return nccl.messages(
          packs ? owned_.messages_in(room.out.packed, column.stride) : owned_.messages_in(column),
          ghosts_.messages_in(column));
    });
    const DeviceSide::Boxes sent = owned_.boxes_in(column);
    const DeviceSide::Boxes received = ghosts_.boxes_in(column);
    const auto parts = [&](const DeviceSide::Boxes& boxes) {
      std::vector<Operand> all;
      for (const Box& box : boxes) all.push_back(part_of(column.array, box));
      return all;
    };
    return channel_->submit(call, timeout_, graph,
                            packs ? std::vector{operand_of(room.out.packed)} : parts(sent), parts(received));
  }

  Task send_by_mpi(const Call& call, const Room& room, const DeviceSide& from, const DeviceSide& to,
                   std::size_t stride) const {
    Channel::Talk talk = [sends = from.messages_in(room.out.messages, stride),
                          receives = to.messages_in(room.in.messages, stride)](Communicator& mpi, int tag,
                                                                               const auto& await) {
      mpi.start_messages(sends, receives, tag);
      await();
    };
    if (agreed.transport == HaloTransport::cuda_aware_mpi) {
      talk = [&device = core_.device(), plain = std::move(talk)](Communicator& mpi, int tag,
                                                                 const auto& await) {
        device.call([&](Stream) { plain(mpi, tag, await); }, nullptr);
      };
    }
    return channel_->submit(
        call, timeout_, std::move(talk),
        {.reads = {room.out.messages}, .writes = {room.in.messages}, .name = "halo messages"});
  }

  std::shared_ptr<Channel> channel_;
  Runtime runtime_ = channel_->runtime();
  Core& core_ = Handles::core(runtime_);
  Seconds timeout_;
  DeviceSide owned_;
  DeviceSide ghosts_;
  Packer packer_{runtime_, owned_, uses_nccl()};
  // A node that is both sent and received must be read first.
  bool sends_ghosts_ = std::ranges::any_of(
      owned_.distinct, [&](std::int64_t node) { return std::ranges::binary_search(ghosts_.distinct, node); });
  Rooms rooms_;
  Sums sums_{*channel_, packer_, agreed, timeout_};
};

Exchange::Exchange(const std::shared_ptr<Channel>& channel, const HaloLists& send, const HaloLists& receive,
                   const HaloOptions& options, const std::string& problem)
    : state_(State::make(channel, {.send = send, .receive = receive}, options, problem)) {}

Exchange::Exchange(const std::shared_ptr<Channel>& channel, const Grid& grid, const HaloOptions& options,
                   const std::string& problem) {
  GridShare share;
  std::string own = problem;
  try {
    if (own.empty()) share = share_of(grid, channel->rank(), channel->size());
  } catch (const ArgumentError& error) {
    own = error.what();
  }
  state_ = State::make(channel, share, options, own);
}

Task Exchange::update(std::span<const Field> fields) const {
  return state_->or_end_job([&] { return state_->exchange(Call::Kind::update, fields); });
}

Task Exchange::accumulate(std::span<const Field> fields) const {
  return state_->or_end_job([&] { return state_->exchange(Call::Kind::accumulate, fields); });
}

Task Exchange::sum(const Operand& array) const {
  return state_->or_end_job([&] { return state_->sum(array); });
}

HaloTransport Exchange::transport() const { return state_->agreed.transport; }
const std::string& Exchange::why_not_faster() const { return state_->agreed.why_not_faster; }
const GridPart& Exchange::part() const { return state_->part; }

}  // namespace abreast::detail::halo
