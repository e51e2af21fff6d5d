#include "c_api/operands.hpp"
#include "c_api/waits.hpp"

using namespace abreast::detail;
using namespace abreast::detail::c;

namespace {

abreast::Task copy_elements(const View& to, const View& from) {
  if (to.storage && from.storage) return copy(as_operand(to), as_operand(from));
  if (!to.storage && !from.storage)
    throw abreast::ArgumentError("copy: the source and the destination are both on the host. Use memcpy.");
  check_elements(to.element, from.element);
  if (to.storage) return upload(as_operand(to), to.element, {from.data, from.size});
  download(to.data, to.size, from);
  return {};
}

}  // namespace

abreast_status abreast_allocate(abreast_caller caller, size_t bytes, uint32_t memory, abreast_array* array) {
  return enter(caller, [&](const Caller& self) {
    abreast_array& out = required(array, "array");
    if (memory != ABREAST_DEVICE_MEMORY && memory != ABREAST_PINNED_MEMORY)
      throw abreast::ArgumentError("`memory` must be ABREAST_DEVICE_MEMORY or ABREAST_PINNED_MEMORY.");
    const Memory kind = memory == ABREAST_PINNED_MEMORY ? Memory::pinned : Memory::device;
    out =
        Arrays::add(std::make_shared<View>(allocate_array(self.core(), bytes, element_of<std::byte>, kind)));
  });
}

abreast_status abreast_get_address(abreast_caller caller, abreast_array array, void** address) {
  return enter(caller, [&](const Caller&) { required(address, "address") = Arrays::get(array)->data; });
}

abreast_status abreast_copy(abreast_caller caller, const abreast_operand* to, const abreast_operand* from,
                            abreast_task* task) {
  return enter(caller, [&](const Caller& self) {
    const View destination = elements_of(self, nullptr, required(to, "to"), "copy", {Via::Kind::destination});
    const View source = elements_of(self, nullptr, required(from, "from"), "copy", {Via::Kind::source});
    write_task(task, copy_elements(destination, source));
  });
}

abreast_status abreast_zero(abreast_caller caller, const abreast_operand* elements, abreast_task* task) {
  return enter(caller, [&](const Caller& self) {
    const View view =
        device_elements_of(self, nullptr, required(elements, "elements"), "zero", {Via::Kind::destination});
    write_task(task, zero(as_operand(view)));
  });
}
