#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "abreast/kernel.hpp"
#include "device/device.hpp"

namespace abreast::detail {

/// The front's record of a kernel. It lives as long as the runtime.
struct LoadedKernel {
  Core* core = nullptr;
  DeviceKernel* device = nullptr;
  const Module* module = nullptr;  // where its source's variables are
  std::vector<Access> variables{};
  bool shares_variables = false;  // with the code that loaded it, which may change them on its own streams
  const Module* our_build = nullptr;  // of the same source, which knows their types

  // For a kernel from another language, whose arguments are spread over several parameters each.
  std::optional<Signature> own_signature{};  // with the signs that PTX leaves out
  std::vector<std::uint16_t> argument_of_parameter{};

  mutable std::atomic<bool> said_it_writes = false;

  const Signature& signature() const {
    return own_signature ? *own_signature : device->description.signature;
  }
};

/// A runtime's kernels, by source. Nothing is ever unloaded, since unloading stalls the device. Thread-safe.
class Modules {
 public:
  Modules(Core& core, Device& device, bool for_batching)
      : core_(core), device_(device), for_batching_(for_batching) {}

  /// An empty name stands for the source's only kernel.
  std::vector<LoadedKernel*> load(const Source& source, std::span<const std::string> names);

  /// With `our_build` of the same source, the kernel gets that one's signature and PTX.
  LoadedKernel& adopt(NativeKernel native, const LoadedKernel* our_build = nullptr);

  /// `reads` are the parameters that it only reads. Throws ArgumentError for one that is no pointer.
  Kernel handle_to(LoadedKernel& kernel, std::span<const std::size_t> reads);

 private:
  struct Loaded {
    std::unique_ptr<Module> module;
    std::map<std::size_t, LoadedKernel> kernels{};
  };
  // A template kernel that is asked for later needs a module of its own.
  struct Family {
    Source source{};
    std::mutex compiling{};
    std::list<Loaded> modules{};
  };

  Family& family_of(const Source& source);
  LoadedKernel* find(Family& family, const std::string& name);
  LoadedKernel& kernel_of(Loaded& loaded, std::size_t index, const Module& variables_from);

  Core& core_;
  Device& device_;
  bool for_batching_;
  std::mutex mutex_;
  std::unordered_multimap<std::size_t, std::unique_ptr<Family>> families_;
  std::map<void*, Loaded> adopted_;
  std::set<std::vector<bool>> flags_;  // of the handles
};

/// The bytes of one of its module's variables. Throws ArgumentError if there is none.
View variable_of(const LoadedKernel& kernel, std::string_view name);

}  // namespace abreast::detail
