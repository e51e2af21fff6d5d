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

/// Held while a profiler starts. Open lookouts hear nothing more, and no new one subscribes. A watch keeps
/// CUPTI.
class CuptiGivenUp {
 public:
  CuptiGivenUp();
  ~CuptiGivenUp();
  CuptiGivenUp(const CuptiGivenUp&) = delete;
  CuptiGivenUp& operator=(const CuptiGivenUp&) = delete;
};

}  // namespace abreast::detail::watch
