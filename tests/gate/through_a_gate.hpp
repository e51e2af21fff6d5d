#pragma once

#include <optional>

#include "gate/gate.hpp"

namespace abreast::testing {

class LocalAssembler final : public detail::gate::PatientAssembler {
 public:
  detail::Assembly assemble(const std::string& ptx, std::span<const std::string> options,
                            detail::Target target) const override {
    target.assembler = nullptr;
    return detail::assemble(ptx, "rewritten.ptx", options, target, detail::DiskCache::from_environment());
  }
};

/// As a program would, with or without a gate.
inline CUresult submit(std::optional<detail::gate::Gate>& gate, const detail::Driver& driver,
                       const detail::gate::Call& call) {
  using namespace detail::gate;
  const detail::Overloaded make{
      [&](const LaunchCall& k) {
        return driver.cuLaunchKernel(k.function, k.grid[0], k.grid[1], k.grid[2], k.block[0], k.block[1],
                                     k.block[2], k.shared_bytes, call.stream, k.parameters, k.extra);
      },
      [&](const CopyCall& copy) { return driver.cuMemcpyAsync(copy.to, copy.from, copy.bytes, call.stream); },
      [&](const FillCall& fill) {
        return driver.cuMemsetD32Async(fill.to, fill.value, fill.count, call.stream);
      },
      [](const BlockShapeCall& shape) { return shape.set(shape.function, shape.block[0], 1, 1); },
      [&](const RecordCall& record) { return driver.cuEventRecord(record.event, call.stream); },
      [&](const WaitCall& wait) { return driver.cuStreamWaitEvent(call.stream, wait.event, 0); }};
  const auto make_it = [&] { return std::visit(make, call.what); };
  return gate ? gate->submit(call, "a call", {.is_async = true}, make_it) : make_it();
}

}  // namespace abreast::testing
