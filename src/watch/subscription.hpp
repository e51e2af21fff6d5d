#pragma once

#include <cstdint>

#include "loader/cupti.hpp"

namespace abreast::detail::watch {

/// A share in CUPTI's reports of the driver's calls, on all threads. CUPTI takes one subscriber at a time.
class Subscription {
 public:
  enum class User : std::uint8_t {
    lookout,  // hears of a call before it is made, and can do without
    watch,    // hears of it afterwards
  };
  /// One for each kind of user. It may still be called after its subscription has gone.
  using Handler = void (*)(const CUpti_CallbackData&);

  /// Throws StateError where a profiler has CUPTI, and DeviceError where that fails.
  Subscription(const Cupti& cupti, User user, Handler handler);
  ~Subscription();
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;

 private:
  User user_;
};

/// For a profiler that is about to start. Open lookouts hear nothing more. A watch keeps CUPTI.
void give_cupti_up();

}  // namespace abreast::detail::watch
