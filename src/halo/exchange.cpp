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
#include "halo/rooms.hpp"
#include "system/programs.hpp"

namespace abreast::detail::halo {
namespace {

// Up to this size, kernels use a pinned buffer itself, which saves a step. Past it, a copy engine is faster,
// and leaves the SMs sooner.
constexpr std::size_t max_direct_bytes = std::size_t{128} << 10;

Bytes bytes_in(const View& x) { return Bytes(reinterpret(x, element_of<std::byte>, 1)); }

Column column_for(const Operand& array, const char* verb) {
  const ParamState* param = param_of(array);
  const OwnedOperand value = param != nullptr ? param->get() : OwnedOperand(array);
  if (value.get().kind != Operand::Kind::array)
    throw ArgumentError(fmt::format("{}: it is given something that is not an array. Give it arrays.", verb));
  if (param != nullptr) fix_size(*param, verb);
  return {array, view_of(value.get())};
}

// Integers add alike whatever their sign, and a complex number is two reals.
Element word_to_add(Element element, const char* verb) {
  switch (element.scalar) {
    case Scalar::int8:
    case Scalar::uint8:
      return element_of<std::uint8_t>;
    case Scalar::int16:
    case Scalar::uint16:
      return element_of<std::uint16_t>;
    case Scalar::int32:
    case Scalar::uint32:
      return element_of<std::uint32_t>;
    case Scalar::int64:
    case Scalar::uint64:
      return element_of<std::uint64_t>;
    case Scalar::float32:
    case Scalar::complex64:
      return element_of<float>;
    case Scalar::float64:
    case Scalar::complex128:
      return element_of<double>;
    default:
      throw ArgumentError(
          fmt::format("{}: it cannot add {} values. Use integers, float32, float64 or their complex types.",
                      verb, element_name(element)));
  }
}

// Open MPI 4.1 adds these with vector instructions that saturate, where a kernel's sum would wrap.
template <class Narrow>
void sum_widened(void* data, std::size_t count, Communicator& mpi, const std::function<void()>& await) {
  const std::span narrow(static_cast<Narrow*>(data), count);
  std::vector<std::uint32_t> wide(narrow.begin(), narrow.end());
  mpi.start_sum(wide.data(), static_cast<int>(count), Scalar::uint32);
  await();
  std::ranges::transform(wide, narrow.begin(), [](std::uint32_t sum) { return static_cast<Narrow>(sum); });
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
    const Room room = rooms_.find({first.stride, std::size_t{adds}, std::size_t{columns.size() > 1}},
                                  param_of(first.array) != nullptr ? first.array.data : first.now.data,
                                  [&] { return make_room(call, from, to, first.stride, columns.size()); });
    const bool may_copy = !uses_nccl() && columns.size() == 1 && param_of(first.array) == nullptr;
    if (may_copy && from.is_one_run) {
      copy_as("halo pack", room.out.messages, run_in(first, from));
    } else if (!from.nodes.empty()) {
      for (const Column& column : columns) packer_.pack(room.out.packed, column, &from);
      if (!room.out.are_one()) copy(room.out.messages, room.out.packed);
    }
    const Task messages =
        uses_nccl() ? channel_->submit(call, timeout_, room.graph, room.out.messages, room.in.messages)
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

  Task sum(const Operand& array) {
    Column column = column_for(array, "sum");
    const Element word = word_to_add(column.now.element, "sum");
    const std::size_t count = column.now.bytes() / word.size;
    if (count > INT_MAX)
      throw ArgumentError("sum: MPI adds fewer than 2^31 numbers at once. Sum it in slices.");
    if (channel_->size() == 1) return {};
    const Call call{Call::Kind::sum, agreed.number, column.now.element, column.now.size};
    column.node_bytes = column.stride = word.size;
    return uses_nccl() ? sum_by_nccl(call, column, word, count) : sum_by_mpi(call, column, word, count);
  }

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

  Bytes shareable(std::size_t bytes) const {
    if (bytes == 0) return runtime_.empty<std::byte>(0);
    this_thread_scope().will_block();
    Buffer memory = core_.naming_faults([&] { return core_.device().allocate_shareable(bytes); });
    void* const data = memory.get();
    return Bytes(
        {std::make_shared<Storage>(core_, range_at(data, bytes), Memory::device, std::move(memory), true),
         data, bytes, element_of<std::byte>});
  }

  // Several fields' values alternate, which is slow to write across the bus.
  Buffers make_buffers(std::size_t bytes, std::size_t fields) const {
    const bool is_staged = agreed.transport == HaloTransport::staged;
    const Bytes messages = is_staged ? runtime_.pinned<std::byte>(bytes) : shareable(bytes);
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

  // NCCL has no 16-bit integers, so each is the low half of a 32-bit one.
  Task sum_by_nccl(const Call& call, Column column, Element word, std::size_t count) {
    const Element added = word.size == 2 ? element_of<std::uint32_t> : word;
    column.stride = added.size;
    // Capturing a sum may involve every rank, so all keep the same ones, whatever their arrays. Short sums of
    // many lengths, as in GMRES, share a few, and add numbers that nobody reads.
    constexpr std::size_t longest_shared = 4096;
    const std::size_t padded =
        count > longest_shared ? count : std::bit_ceil(std::max<std::size_t>(count, 16));
    const Room room = sums_.find({padded, static_cast<std::size_t>(added.scalar)}, nullptr, [&] {
      const Bytes all = shareable(padded * added.size);
      return Room{{all, all}, {}, channel_->capture(call, timeout_, [&](NcclGroup& nccl) {
                    return nccl.sum(all.data(), padded, added.scalar);
                  })};
    });
    const Bytes values = room.out.packed.slice(0, count * added.size);
    if (count != 0) packer_.pack(values, column, nullptr);
    const Task summed = channel_->submit(call, timeout_, room.graph, values, room.out.packed);
    return count != 0 ? packer_.unpack(column, values, nullptr) : summed;
  }

  // Sums are small, and Open MPI's non-blocking ones take no memory on a GPU.
  Task sum_by_mpi(const Call& call, const Column& column, Element word, std::size_t count) {
    const Bytes x = bytes_in(column.now);
    const bool is_a_param = param_of(column.array) != nullptr;
    const bool is_staged = count != 0 && (is_a_param || !x.is_pinned());
    const auto make = [&] { return Room{{{}, runtime_.pinned<std::byte>(x.size())}}; };
    const Bytes values = is_staged ? sums_.find({x.size()}, x.data(), make).out.messages : x;
    if (is_staged) is_a_param ? packer_.pack(values, column, nullptr) : copy(values, x);
    const auto talk = [data = values.data(), count, word](Communicator& mpi, int, const auto& await) {
      if (count == 0) return;
      if (word.size == 1) return sum_widened<std::uint8_t>(data, count, mpi, await);
      if (word.size == 2) return sum_widened<std::uint16_t>(data, count, mpi, await);
      mpi.start_sum(data, static_cast<int>(count), word.scalar);
      await();
    };
    Task summed = channel_->submit(call, timeout_, talk, {.writes = {values}, .name = "halo sum"});
    if (!is_staged) return summed;
    return is_a_param ? packer_.unpack(column, values, nullptr) : copy(x, values);
  }

  std::shared_ptr<Channel> channel_;
  Runtime runtime_ = channel_->runtime();
  Core& core_ = Handles::core(runtime_);
  Seconds timeout_;
  DeviceSide owned_;
  DeviceSide ghosts_;
  Packer packer_{runtime_, owned_, uses_nccl()};
  Rooms rooms_;
  Rooms sums_;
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
