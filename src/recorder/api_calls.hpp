#pragma once

#include <array>
#include <vector>

#include "loader/cupti.hpp"
#include "recorder/call_sites.hpp"

namespace abreast::detail::recorder {

/// Records the calls to CUDA that launch, wait or order. The rest are not even reported to it. It adds no
/// work to any stream: events are linked by their handles.
class ApiCalls {
 public:
  ApiCalls(const Cupti& cupti, SpoolWriter& spool, CallSites& sites);

  void enable(CUpti_SubscriberHandle subscriber) const;

  /// Called on the caller's thread, as it enters and leaves.
  void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data);

 private:
  enum class Use : std::uint8_t {
    ignored,
    other,
    launch,
    poll,
    record_event,
    wait_for_event,
    wait_for_stream
  };
  struct Function {
    Use use = Use::ignored;
    bool has_stream_per_thread = false;
    spool::TextId name = 0;
  };

  static Use use_of(std::string_view name);
  void read_arguments(const Function& function, const CUpti_CallbackData& data, spool::Call& call) const;

  const Cupti& cupti_;
  SpoolWriter& spool_;
  CallSites& sites_;
  spool::Time started_ = now();
  std::array<std::vector<Function>, 2>
      functions_;  // the driver's and the runtime's, by their callbacks' numbers
};

}  // namespace abreast::detail::recorder
