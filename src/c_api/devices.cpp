#include "c_api/caller.hpp"

using namespace abreast::detail;
using namespace abreast::detail::c;

abreast_status abreast_use_device(abreast_caller caller, const char* device) {
  return enter(caller,
               [&](Caller& self) { self.chosen = device != nullptr ? &core_for(device) : &default_core(); });
}

abreast_status abreast_get_device(abreast_caller caller, abreast_device* device) {
  return enter(caller, [&](const Caller& self) {
    const abreast::DeviceInfo& info = self.core().info();
    write_sized(device, "device",
                {0, info.id.c_str(), info.name.c_str(), info.memory_bytes, info.is_gpu,
                 static_cast<uint32_t>(info.compute_capability), info.sms, info.max_threads_per_block});
  });
}

abreast_status abreast_get_counters(abreast_caller caller, abreast_counters* counters) {
  return enter(caller, [&](const Caller& self) {
    const abreast::Counters now = Handles::runtime(self.core()).counters();
    write_sized(counters, "counters",
                {0, now.tasks, now.launches, now.batches, now.batched_launches, now.replays, now.graphs_built,
                 now.waits});
  });
}
