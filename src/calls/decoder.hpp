#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "calls/operation_reader.hpp"
#include "calls/stream_order.hpp"
#include "device/device.hpp"

namespace abreast::detail::calls {

/// A Copy whose source is null stands for it.
struct Upload {
  std::uint32_t node = 0;
  std::vector<std::byte> bytes;

  friend bool operator==(const Upload&, const Upload&) = default;
};

/// Only a caller that can tell when the host's data has changed may keep an upload's bytes.
enum class Uploads : std::uint8_t { refused, kept };

/// The work that some calls to the driver queued.
struct Decoded {
  Program program;
  std::unique_ptr<LaunchedKernels> kernels = std::make_unique<LaunchedKernels>();
  std::vector<Stream> streams;  // that it was on, but for those that the calls made
  std::vector<Range> blocks;    // of memory that the calls allocated
  std::size_t blocks_freed = 0;
  std::vector<Upload> uploads;
  std::vector<Range> pinned_sources;  // of those
  std::string why_not;                // it cannot be run again. Completes "it ...", and gives the fix
};

/// Turns successful calls, in the order that they were made, into a Program.
class Decoder {
 public:
  Decoder(const Driver& driver, Device& device, CUcontext context, Uploads uploads)
      : device_(device), context_(context), uploads_(uploads), reader_(driver, *decoded_.kernels) {}

  /// `parameters` is the call's struct, as generated_cuda_meta.h has it. `context` was current, and still is.
  void add(std::string_view name, const void* parameters, CUcontext context);

  /// Only the first reason is kept, and nothing is decoded after it.
  void refuse(std::string why);
  bool is_refused() const { return !decoded_.why_not.empty(); }
  std::uint32_t operations() const { return decoded_.program.size(); }

  Decoded finish() &&;

 private:
  void decode(std::string_view name, const void* parameters);
  void add_queued(const std::optional<Queued>& queued);
  void add_upload(const Queued& queued);
  void add_operation(const Operation& operation, CUstream stream);

  Device& device_;
  CUcontext context_;
  Uploads uploads_;
  std::size_t uploaded_bytes_ = 0;
  bool owes_a_wait_ = false;  // for an upload from ordinary memory, which PyTorch always makes
  Decoded decoded_;
  OperationReader reader_;
  StreamOrder order_;
  std::set<CUstream> created_;
  std::set<CUdeviceptr> live_;  // of the blocks
  Function function_;           // at hand
  bool is_in_our_context_ = true;
};

}  // namespace abreast::detail::calls
