#include "gate/held_calls.hpp"

namespace abreast::detail::gate {
namespace {

void pack(const LaunchCall& launch, const Signature& signature, std::byte* to) {
  if (launch.extra != nullptr) return static_cast<void>(std::ranges::copy(*buffer_in(launch.extra), to));
  std::memset(to, 0, signature.size);  // or padding would seem to be an argument that changes
  for (void** given = launch.parameters; const Parameter& each : signature.parameters) {
    if (each.size == sizeof(void*)) {
      std::memcpy(to + each.offset, *given++, sizeof(void*));
    } else {
      std::memcpy(to + each.offset, *given++, each.size);
    }
  }
}

}  // namespace

std::optional<std::span<const std::byte>> buffer_in(void** extra) {
  const std::byte* buffer = nullptr;
  const std::size_t* size = nullptr;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const std::byte*>(extra[1]);
    } else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE) {
      size = static_cast<const std::size_t*>(extra[1]);
    } else {
      return std::nullopt;
    }
  }
  if (size == nullptr || (buffer == nullptr && *size != 0)) return std::nullopt;
  return std::span(buffer, *size);
}

Operation Held::operation() const {
  if (const auto* copy = as<CopyCall>())
    return Copy{reinterpret_cast<void*>(copy->to), reinterpret_cast<void*>(copy->from), copy->bytes};
  if (const auto* fill = as<FillCall>()) {
    return Fill{reinterpret_cast<void*>(fill->to), fill->count * fill->width, fill->value,
                static_cast<std::uint8_t>(fill->width)};
  }
  return launch();
}

bool HeldCalls::has_room_up_to(Place place) {
  return place - known_released_ <= size || place - (known_released_ = released()) <= size;
}

bool HeldCalls::add(const Call& call, CUcontext context, const Shape* shape) {
  const Signature* signature = shape != nullptr ? &shape->kernel->device.description.signature : nullptr;
  const std::size_t own =
      shape == nullptr ? sizeof call : std::max<std::int64_t>(signature->size, shape->buffer_size);
  const std::size_t bytes = sizeof(Held) + (own + alignof(Held) - 1) / alignof(Held) * alignof(Held);

  // There is always room left to say that the next call is at the start.
  Place place = end_.load(std::memory_order_relaxed);
  const std::size_t skipped = place % size + bytes + sizeof(Held) > size ? size - place % size : 0;
  if (!has_room_up_to(place + skipped + bytes + sizeof(Held))) return false;
  if (skipped != 0) new (at(place)) Held;
  place += skipped;

  Held& held = *new (at(place)) Held{shape, call.stream, context, {}, static_cast<std::uint32_t>(bytes)};
  if (shape != nullptr) {
    const auto& launch = std::get<LaunchCall>(call.what);
    held.grid = {launch.grid[0], launch.grid[1], launch.grid[2]};
    pack(launch, *signature, held.arguments());
  } else {
    new (held.arguments()) Call(call);
  }
  added_.store(added() + 1, std::memory_order_relaxed);
  end_.store(place + bytes, std::memory_order_release);
  return true;
}

HeldCalls::Place HeldCalls::take(std::vector<Held*>& pending, std::size_t most) {
  for (const Place last = end(); taken_ != last && pending.size() < most;) {
    if (at(taken_)->bytes == 0) taken_ += size - taken_ % size;
    taken_ += pending.emplace_back(at(taken_))->bytes;
  }
  return taken_;
}

void HeldCalls::release_up_to(const Held* oldest) {
  const auto offset = static_cast<Place>(
      reinterpret_cast<const std::byte*>(oldest != nullptr ? oldest : at(taken_)) - ring_->bytes.data());
  released_.store(taken_ - (taken_ - offset) % size, std::memory_order_release);
}

}  // namespace abreast::detail::gate
