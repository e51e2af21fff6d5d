#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "loader/cupti.hpp"
#include "loader/parameters.hpp"
#include "recorder/spool_writer.hpp"

namespace abreast::detail::recorder {

/// Records allocations, and the addresses that launches, copies and fills are given. It must have seen the
/// process from its first call on. Thread-safe.
class ArgumentLog {
 public:
  ArgumentLog(const Cupti& cupti, SpoolWriter& spool);

  void enable(CUpti_SubscriberHandle subscriber) const;

  /// For the driver's calls, as they enter and leave. The CUDA runtime's calls all come down to those.
  void on_call(CUpti_CallbackId id, const CUpti_CallbackData& data);

  bool watches_migrations() const { return watches_migrations_; }

 private:
  enum class Use : std::uint8_t {
    ignored,
    launch,
    launch_ex,
    launch_cooperative,
    copy,
    fill,
    allocate,
    allocate_managed,
    allocate_rows,
    map,
    unload
  };

  static Use use_of(std::string_view name);
  void add_allocation(Use use, const void* parameters);
  void add_launch(std::uint32_t correlation, CUfunction kernel, void** arguments, void** extra);
  void add_addresses(std::uint32_t correlation, std::span<const spool::Address> addresses,
                     std::uint32_t numbers = 0);
  bool read_places(CUfunction kernel, std::vector<ParameterPlace>& places) const;
  void watch_migrations();

  const Cupti& cupti_;
  SpoolWriter& spool_;
  std::vector<Use> uses_;  // by their callbacks' numbers
  SharedLibrary driver_{"libcuda.so.1"};
  decltype(&cuFuncGetParamInfo) of_a_function_;  // both are null before CUDA 12.4
  decltype(&cuKernelGetParamInfo) of_a_kernel_;
  std::atomic<bool> watches_migrations_ = false;

  std::mutex mutex_;
  std::unordered_map<CUfunction, std::vector<ParameterPlace>> places_;
  std::vector<spool::Address> found_;
};

}  // namespace abreast::detail::recorder
