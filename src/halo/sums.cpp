#include "halo/sums.hpp"

#include <fmt/core.h>

#include <bit>
#include <climits>

#include "front/wording.hpp"

namespace abreast::detail::halo {
namespace {

// Open MPI 4.1 adds these with vector instructions that saturate, where a kernel's sum would wrap.
template <class Narrow>
void sum_widened(void* data, std::size_t count, Communicator& mpi, const std::function<void()>& await) {
  const std::span narrow(static_cast<Narrow*>(data), count);
  std::vector<std::uint32_t> wide(narrow.begin(), narrow.end());
  mpi.start_sum(wide.data(), static_cast<int>(count), Scalar::uint32);
  await();
  std::ranges::transform(wide, narrow.begin(), [](std::uint32_t sum) { return static_cast<Narrow>(sum); });
}

}  // namespace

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

Task Sums::submit(Column column) {
  const Element word = word_to_add(column.now.element, "sum");
  const std::size_t count = column.now.bytes() / word.size;
  if (count > INT_MAX)
    throw ArgumentError("sum: MPI adds fewer than 2^31 numbers at once. Sum it in slices.");
  if (channel_.size() == 1) return {};
  const Call call{Call::Kind::sum, agreed_.number, column.now.element, column.now.size};
  column.node_bytes = column.stride = word.size;
  return agreed_.transport == HaloTransport::nccl ? by_nccl(call, column, word, count)
                                                  : by_mpi(call, column, word, count);
}

// NCCL has no 16-bit integers, so each is the low half of a 32-bit one.
Task Sums::by_nccl(const Call& call, Column column, Element word, std::size_t count) {
  const Element added = word.size == 2 ? element_of<std::uint32_t> : word;
  column.stride = added.size;
  // Capturing a sum may involve every rank, so all keep the same ones, whatever their arrays. Short sums of
  // many lengths, as in GMRES, share a few, and add numbers that nobody reads.
  constexpr std::size_t longest_shared = 4096;
  const std::size_t padded = count > longest_shared ? count : std::bit_ceil(std::max<std::size_t>(count, 16));
  const Room room =
      rooms_.find({padded, Rooms::Use::sum, static_cast<std::size_t>(added.scalar)}, nullptr, [&] {
        const Bytes all = shareable_bytes(Handles::core(channel_.runtime()), padded * added.size);
        return Room{{all, all}, {}, channel_.capture(call, timeout_, [&](NcclGroup& nccl) {
                      return nccl.sum(all.data(), padded, added.scalar);
                    })};
      });
  const Bytes values = room.out.packed.slice(0, count * added.size);
  if (count != 0) packer_.pack(values, column, nullptr);
  const Task summed =
      channel_.submit(call, timeout_, room.graph, {}, std::array{operand_of(room.out.packed)});
  return count != 0 ? packer_.unpack(column, values, nullptr) : summed;
}

// Sums are small, and Open MPI's non-blocking ones take no memory on a GPU.
Task Sums::by_mpi(const Call& call, const Column& column, Element word, std::size_t count) {
  const Bytes x = bytes_in(column.now);
  const bool is_a_param = param_of(column.array) != nullptr;
  const bool is_staged = count != 0 && (is_a_param || !x.is_pinned());
  const auto make = [&] { return Room{{{}, channel_.runtime().pinned<std::byte>(x.size())}}; };
  const Bytes values = is_staged ? rooms_.find({x.size(), Rooms::Use::sum}, x.data(), make).out.messages : x;
  if (is_staged) is_a_param ? packer_.pack(values, column, nullptr) : copy(values, x);
  const auto talk = [data = values.data(), count, word](Communicator& mpi, int, const auto& await) {
    if (count == 0) return;
    if (word.size == 1) return sum_widened<std::uint8_t>(data, count, mpi, await);
    if (word.size == 2) return sum_widened<std::uint16_t>(data, count, mpi, await);
    mpi.start_sum(data, static_cast<int>(count), word.scalar);
    await();
  };
  Task summed = channel_.submit(call, timeout_, talk, {.writes = {values}, .name = "halo sum"});
  if (!is_staged) return summed;
  return is_a_param ? packer_.unpack(column, values, nullptr) : copy(x, values);
}

}  // namespace abreast::detail::halo
