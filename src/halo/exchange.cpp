#include "abreast/detail/exchange.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <list>
#include <mutex>

#include "abreast/error.hpp"
#include "front/calls.hpp"
#include "front/wording.hpp"
#include "generated/halo_kernels.hpp"
#include "halo/buffers.hpp"
#include "halo/channel.hpp"

namespace abreast::detail::halo {
namespace {

Bytes bytes_of(const View& x) { return Bytes(reinterpret(x, element_of<std::byte>, 1)); }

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
void sum_widened(void* data, std::size_t count, Transport& transport, const std::function<void()>& await) {
  const std::span narrow(static_cast<Narrow*>(data), count);
  std::vector<std::uint32_t> wide(narrow.begin(), narrow.end());
  transport.start_sum(wide.data(), static_cast<int>(count), Scalar::uint32);
  await();
  std::ranges::transform(wide, narrow.begin(), [](std::uint32_t sum) { return static_cast<Narrow>(sum); });
}

std::uint32_t agree_on(Channel& channel, const HaloLists& send, const HaloLists& receive,
                       const HaloOptions& options, std::string problem) {
  if (problem.empty()) problem = problem_with(send, receive, channel.size());
  const bool has_timeout = options.timeout.count() > 0;
  if (!has_timeout) problem = "the timeout is not a positive time. Give one, or infinity.";
  if (const Runtime wanted = options.runtime ? *options.runtime : Runtime(); wanted != channel.runtime())
    problem = fmt::format(
        "an earlier halo of these ranks is on {}, and this one on {}. Use one device for each rank.",
        channel.runtime().device_info().id, wanted.device_info().id);
  return channel.agree(send, receive, problem, has_timeout ? options.timeout : HaloOptions().timeout);
}

}  // namespace

class Exchange::State {
 public:
  State(std::shared_ptr<Channel> channel, std::uint32_t number, const HaloLists& send,
        const HaloLists& receive, Seconds timeout)
      : channel_(std::move(channel)),
        number_(number),
        timeout_(timeout),
        owned_(runtime_, send),
        ghosts_(runtime_, receive) {}

  // Other ranks would wait for a call that threw here, or that Ctrl-C cut short.
  template <class Submit>
  Task or_end_job(const Submit& submit) {
    const Scope& scope = this_thread_scope();
    if (scope.recording == nullptr) refuse_in_capture(Handles::core(runtime_), "Halo");
    scope.put_off_signals();
    try {
      const Urgent urgent;
      return submit();
    } catch (const Error& error) {
      channel_->end_job(error.what());
      throw;
    }
  }

  Task exchange(Call::Kind kind, const View& view, std::size_t values_per_node) {
    const bool adds = kind == Call::Kind::accumulate;
    const char* const verb = adds ? "accumulate" : "update";
    const Element added = adds ? word_to_add(view.element, verb) : Element{};
    const std::size_t node_bytes = checked_node_bytes(verb, view, values_per_node);
    const DeviceSide& from = adds ? ghosts_ : owned_;
    const DeviceSide& to = adds ? owned_ : ghosts_;
    if (channel_->size() == 1 && from.nodes.empty()) return {};

    const Bytes x = bytes_of(view);
    // An empty slice gives a kernel the address, and orders nothing.
    const Bytes address = x.slice(0, 0);
    const std::size_t word = std::size_t{1}
                             << std::countr_zero(node_bytes | reinterpret_cast<std::uintptr_t>(x.data()) | 8);
    const Buffers buffers = buffers_for(x, from.nodes.size() * node_bytes, to.nodes.size() * node_bytes);
    if (from.is_one_run) {
      copy_as("halo pack", buffers.out.pinned, from.run_in(x, node_bytes));
    } else if (!from.nodes.empty()) {
      LaunchOptions launch = launch_for("halo pack", from.nodes.size() * node_bytes / word);
      launch.reads = from.regions_in(x, node_bytes);
      pack_[std::move(launch)](buffers.out.packed, address, from.its_nodes, from.nodes.size(),
                               node_bytes / word, word);
      if (!buffers.out.is_direct()) copy(buffers.out.pinned, buffers.out.packed);
    }
    Task messages = channel_->submit(
        {kind, number_, view.element, values_per_node}, timeout_,
        [sends = from.messages_in(buffers.out.pinned, node_bytes),
         receives = to.messages_in(buffers.in.pinned, node_bytes)](Transport& transport, int tag,
                                                                   const auto& await) {
          transport.start_messages(sends, receives, tag);
          await();
        },
        {.reads = {buffers.out.pinned}, .writes = {buffers.in.pinned}, .name = "halo messages"});
    if (to.nodes.empty()) return messages;
    if (to.is_one_run && !adds) return copy_as("halo unpack", to.run_in(x, node_bytes), buffers.in.pinned);

    if (!buffers.in.is_direct()) copy(buffers.in.packed, buffers.in.pinned);
    const std::size_t width = node_bytes / (adds ? added.size : word);
    const std::size_t count = adds ? to.distinct.size() : to.nodes.size();
    LaunchOptions launch = launch_for(adds ? "halo add" : "halo unpack", count * width);
    launch.writes = to.regions_in(x, node_bytes);
    if (!adds)
      return unpack_[std::move(launch)](address, buffers.in.packed, to.its_nodes, count, width, word);
    return add_[std::move(launch)](address, buffers.in.packed, distinct_, starts_, places_, count, width,
                                   added.size,
                                   added.scalar == Scalar::float32 || added.scalar == Scalar::float64);
  }

  Task sum(const View& view) {
    const Element word = word_to_add(view.element, "sum");
    const Bytes x = bytes_of(view);
    if (x.size() / word.size > INT_MAX)
      throw ArgumentError("sum: MPI adds fewer than 2^31 numbers at once. Sum it in slices.");
    if (channel_->size() == 1) return {};
    const bool is_staged = !x.empty() && !x.is_pinned();
    const Bytes values = is_staged ? staging_for(x) : x;
    if (is_staged) copy(values, x);
    Task summed = channel_->submit({Call::Kind::sum, number_, view.element, view.size}, timeout_,
                                   [data = values.data(), count = x.size() / word.size, word](
                                       Transport& transport, int, const auto& await) {
                                     if (count == 0) return;
                                     if (word.size == 1)
                                       return sum_widened<std::uint8_t>(data, count, transport, await);
                                     if (word.size == 2)
                                       return sum_widened<std::uint16_t>(data, count, transport, await);
                                     transport.start_sum(data, static_cast<int>(count), word.scalar);
                                     await();
                                   },
                                   {.writes = {values}, .name = "halo sum"});
    return is_staged ? copy(x, values) : summed;
  }

 private:
  std::size_t checked_node_bytes(const char* verb, const View& x, std::size_t values_per_node) const {
    if (values_per_node == 0 || values_per_node > INT_MAX / x.element.size || x.size % values_per_node != 0)
      throw ArgumentError(
          fmt::format("{}: {} elements do not make nodes of {} values each. Check values_per_node.", verb,
                      x.size, values_per_node));
    const std::size_t node_bytes = values_per_node * x.element.size;
    for (const auto& [name, side] : {std::pair("send", &owned_), std::pair("receive", &ghosts_)}) {
      if (!side->nodes.empty() && side->stretches.back().last > x.size / values_per_node)
        throw ArgumentError(
            fmt::format("{}: {} has the index {}, which is out of range for an array of {} nodes. Give the "
                        "whole array, with its ghosts.",
                        verb, name, side->distinct.back(), x.size / values_per_node));
      for (const auto& [peer, part] : side->neighbours) {
        if (part.last - part.first > INT_MAX / node_bytes)
          throw ArgumentError(
              fmt::format("{}: the message for rank {} would be 2 GiB or more, which MPI does not take. Use "
                          "several halos.",
                          verb, peer));
      }
    }
    return node_bytes;
  }

  // Unlike a kernel, a copy needs no room on the SMs.
  static Task copy_as(const char* name, const Bytes& to, const Bytes& from) {
    return submit_copy(std::array{operand_of(to), operand_of(from)}, name);
  }

  LaunchOptions launch_for(const char* name, std::size_t words) const {
    constexpr std::size_t block = 256;
    return {.grid = std::min((words + block - 1) / block, std::size_t{4} * runtime_.device_info().sms),
            .block = block,
            .name = name};
  }

  template <class Room>
  struct Kept {
    std::pair<std::size_t, std::size_t> sizes;
    const void* last_user;
    Room room;
  };

  // Each size has two, so that one field is packed while another is on its way. A field comes back to its
  // own, which is still in the CPU's cache. The sizes that were used longest ago are dropped.
  template <class Room, class Make>
  Room room_for(std::list<Kept<Room>>& kept, const Bytes& x, std::pair<std::size_t, std::size_t> sizes,
                const Make& make) {
    constexpr std::size_t most_kept = 8;
    const auto fits = [&](const Kept<Room>& each) { return each.sizes == sizes; };
    std::unique_lock lock(mutex_);
    auto found = std::ranges::find_if(
        kept, [&](const Kept<Room>& each) { return fits(each) && each.last_user == x.data(); });
    if (found == kept.end() && std::ranges::count_if(kept, fits) >= 2)
      found = std::ranges::find_if(kept, fits);
    if (found == kept.end()) {
      lock.unlock();  // allocating may wait
      Room made = make();
      lock.lock();
      kept.push_back({sizes, nullptr, std::move(made)});
    } else {
      kept.splice(kept.end(), kept, found);
    }
    if (kept.size() > most_kept) kept.pop_front();
    kept.back().last_user = x.data();
    return kept.back().room;
  }

  Buffers buffers_for(const Bytes& x, std::size_t out, std::size_t in) {
    return room_for(buffers_, x, {out, in}, [&] { return Buffers{{runtime_, out}, {runtime_, in}}; });
  }

  Bytes staging_for(const Bytes& x) {
    return room_for(staging_, x, {x.size(), 0}, [&] { return runtime_.pinned<std::byte>(x.size()); });
  }

  std::shared_ptr<Channel> channel_;
  Runtime runtime_ = channel_->runtime();
  std::uint32_t number_;
  Seconds timeout_;
  DeviceSide owned_;
  DeviceSide ghosts_;
  Array<std::int64_t> distinct_ = runtime_.array(owned_.distinct);
  Array<std::int64_t> starts_ = runtime_.array(owned_.starts);
  Array<std::int64_t> places_ = runtime_.array(owned_.places);
  Kernel pack_ = runtime_.kernel(halo_kernels, "pack");
  Kernel unpack_ = runtime_.kernel(halo_kernels, "unpack");
  Kernel add_ = runtime_.kernel(halo_kernels, "add");

  std::mutex mutex_;
  std::list<Kept<Buffers>> buffers_;
  std::list<Kept<Bytes>> staging_;
};

Exchange::Exchange(const std::shared_ptr<Channel>& channel, const HaloLists& send, const HaloLists& receive,
                   const HaloOptions& options, const std::string& problem) {
  const std::uint32_t number = agree_on(*channel, send, receive, options, problem);
  try {
    state_ = std::make_shared<State>(channel, number, send, receive, options.timeout);
  } catch (const Error& error) {
    channel->end_job(error.what());
    throw;
  }
}

Task Exchange::update(const View& x, std::size_t values_per_node) const {
  return state_->or_end_job([&] { return state_->exchange(Call::Kind::update, x, values_per_node); });
}

Task Exchange::accumulate(const View& x, std::size_t values_per_node) const {
  return state_->or_end_job([&] { return state_->exchange(Call::Kind::accumulate, x, values_per_node); });
}

Task Exchange::sum(const View& x) const {
  return state_->or_end_job([&] { return state_->sum(x); });
}

}  // namespace abreast::detail::halo
