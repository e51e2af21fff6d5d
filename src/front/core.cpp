#include "front/core.hpp"

#include "engine/engine.hpp"

namespace abreast::detail {

Core::Core(std::unique_ptr<Device> device, const Settings& settings)
    : device_(std::move(device)),
      info_(device_->info()),
      modules_(*this, *device_, settings.batching != Batching::never),
      engine_(std::make_unique<Engine>(*this, *device_, settings)) {}

Core::~Core() {
  foreign_graphs.forget_all();
  engine_->stop();
}

bool Core::forked() const { return engine_->forked; }

void Core::check_alive() const {
  const Lock lock = engine_->enter();
  engine_->progress.throw_if_faulted();
}

Split Core::reserved() const {
  const Lock lock = engine_->enter();
  return engine_->issuer.pools.reserved();
}

void Core::throw_fault(const DeviceFault& fault) const {
  const Lock lock(engine_->mutex);
  engine_->progress.abandon(fault);
  engine_->settle();
  engine_->progress.throw_fault();
}

void shut_down(Core& core) noexcept { core.engine().shut_down(); }

}  // namespace abreast::detail
