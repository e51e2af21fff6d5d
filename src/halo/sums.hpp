#pragma once

#include "halo/channel.hpp"
#include "halo/rooms.hpp"

namespace abreast::detail::halo {

/// The number that an element is added as. Throws ArgumentError where there is none.
Element word_to_add(Element element, const char* verb);

/// One halo's sums over the ranks. Thread-safe.
class Sums {
 public:
  Sums(Channel& channel, const Packer& packer, const Agreed& agreed, Seconds timeout)
      : channel_(channel), packer_(packer), agreed_(agreed), timeout_(timeout) {}

  Task submit(Column column);

 private:
  Task by_nccl(const Call& call, Column column, Element word, std::size_t count);
  Task by_mpi(const Call& call, const Column& column, Element word, std::size_t count);

  Channel& channel_;
  const Packer& packer_;
  const Agreed& agreed_;
  Seconds timeout_;
  Rooms rooms_;
};

}  // namespace abreast::detail::halo
