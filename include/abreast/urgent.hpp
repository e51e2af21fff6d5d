#pragma once

#include <cstdint>
#include <memory>

namespace abreast {

namespace detail {
class Core;
}

/// While one lives, what this thread submits or records goes first: it is not held, has the highest priority,
/// and runs on the reserved SMs if there are any. Priority cannot evict blocks that are running.
class Urgent {
 public:
  [[nodiscard]] Urgent();
  ~Urgent();
  Urgent(const Urgent&) = delete;
  Urgent& operator=(const Urgent&) = delete;

 private:
  bool was_urgent_;
};

/// While it lives, every thread's ordinary tasks stay off some of a runtime's SMs. Move-only.
class [[nodiscard]] Reservation {
 public:
  /// Kept for urgent work. It may be more than was asked for, and is 0 where the device cannot split its SMs.
  std::uint32_t sms() const { return sms_; }

  /// Left for ordinary work.
  std::uint32_t other_sms() const { return other_sms_; }

 private:
  friend class Runtime;

  struct End {
    void operator()(detail::Core* core) const noexcept;
  };

  Reservation() = default;

  std::unique_ptr<detail::Core, End> core_;
  std::uint32_t sms_ = 0;
  std::uint32_t other_sms_ = 0;
};

}  // namespace abreast
