#pragma once

#include "schedule/batcher.hpp"

namespace abreast::detail {

struct Settings {
  bool serial = false;
  Batching batching = Batching::automatic;
  bool print_schedules = false;

  /// Reads ABREAST_SERIAL, ABREAST_BATCH and ABREAST_PRINT_SCHEDULE. Throws ArgumentError for a bad value.
  static Settings from_environment();
};

}  // namespace abreast::detail
