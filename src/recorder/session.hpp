#pragma once

#include <semaphore.h>

#include <atomic>
#include <thread>

#include "recorder/api_calls.hpp"
#include "recorder/argument_log.hpp"
#include "recorder/cupti_clock.hpp"

namespace abreast::detail::recorder {

/// Records this process's use of CUDA into a spool. One may exist at a time.
class Session {
 public:
  /// One that starts with the process also records what launches share, since it sees every allocation.
  enum class Starts : std::uint8_t { with_the_process, later };

  /// Throws StateError where another profiler has CUPTI, and DeviceError where it fails.
  Session(const Cupti& cupti, SpoolWriter& spool, CallSites& sites, Starts starts);
  /// Takes what CUPTI still holds, and lets go of it.
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// For a process that is about to end: has the spool completed, and waits up to two seconds for that. It is
  /// safe in a signal handler.
  void end_spool() noexcept;

 private:
  static void on_call(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  static void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records);
  static void take_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t used);
  void start();
  void stop_activities() const;
  void let_go();
  void flush(std::uint32_t flags);
  CuptiClock clock();
  void flush_regularly();

  const Cupti& cupti_;
  SpoolWriter& spool_;
  ApiCalls calls_;
  std::optional<ArgumentLog> arguments_;
  std::mutex clock_mutex_;
  std::optional<CuptiClock> clock_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::atomic<std::size_t> buffer_bytes_;
  std::atomic<spool::Time> last_lent_ = 0;
  sem_t ending_{};
  std::atomic<bool> has_ended_ = false;
  std::thread flusher_;
};

}  // namespace abreast::detail::recorder
