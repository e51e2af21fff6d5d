#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "ptx/fatbin_index.hpp"

namespace abreast::detail::gate {

/// What a module was loaded from, as far as that may lead to its PTX. Thread-safe.
class Code {
 public:
  using Architectures = ptx::FatbinIndex::Architectures;

  /// A fatbin or PTX. Unless it `lasts` as long as the module, it is copied.
  void set(std::string_view bytes, bool lasts);

  /// It reads only headers.
  bool has_ptx(Architectures built_for);

  struct Text {
    std::string ptx;  // empty where there is none
    std::string assembler_options{};
  };
  Text text_of(std::string_view symbol, Architectures built_for);

  std::atomic<bool> is_promised = false;  // an offer is on its way

 private:
  struct Image {
    std::string copy;
    std::string_view bytes;
  };

  std::shared_ptr<const Image> image();

  std::mutex mutex_;
  std::shared_ptr<const Image> image_;
};

/// The Code behind each of the driver's libraries, modules and kernels. Thread-safe.
class LoadedCode {
 public:
  /// `image` is as the driver has just accepted it, or null for a file.
  void note_loaded(void* module, const void* image);
  void note_part(void* part, void* whole);

  /// Null for a handle that was not seen being made.
  std::shared_ptr<Code> find(void* handle);

  /// Handles are reused, and these numbers are not. Null stands for the last module that this thread loaded.
  std::uint64_t number_of(void* handle);
  /// Gives a module that was loaded as machine code the fatbin or the PTX that this was made from.
  void offer(std::uint64_t number, std::string_view bytes);

  void forget(void* module);

 private:
  std::mutex mutex_;
  std::unordered_map<void*, std::shared_ptr<Code>> by_handle_;
  std::map<std::uint64_t, std::weak_ptr<Code>> by_number_;
  std::uint64_t numbers_ = 0;
};

}  // namespace abreast::detail::gate
