#include "bindings/call.hpp"

#include <charconv>
#include <chrono>
#include <optional>

#include "bindings/errors.hpp"
#include "bindings/library_streams.hpp"
#include "bindings/scopes.hpp"

namespace abreast::python {
namespace {

constexpr auto between_signal_checks = std::chrono::milliseconds(50);

unsigned long main_thread = 0;
Import issue_warning{"abreast._errors", "warn"};
Import pycuda_context{"abreast._pycuda", "program_context"};

// It runs no Python, and so heeds no signal.
class InsideLibrary final : public Language {
 public:
  InsideLibrary() = default;
  ~InsideLibrary() {
    if (released_ != nullptr) restore_thread(released_);
  }
  InsideLibrary(const InsideLibrary&) = delete;
  InsideLibrary& operator=(const InsideLibrary&) = delete;

  void will_block() noexcept override {
    if (released_ == nullptr && PyGILState_Check() != 0) released_ = PyEval_SaveThread();
  }
  bool interrupted() noexcept override { return false; }

 private:
  PyThreadState* released_ = nullptr;
};

}  // namespace

void run_inside_library(const std::function<void()>& work) {
  InsideLibrary language;
  Scope scope = this_thread_scope();
  scope.language = &language;
  const ScopeChange inside(scope);
  work();
}

Call::Call() : scope_(this_thread_scope()), outer_(scope_) {
  scope_.language = this;
  apply_open_scopes(scope_);
}

Call::~Call() {
  scope_ = outer_;
  if (outer_.running == nullptr) drop_kept();
}

void Call::will_block() noexcept {
  if (released_ != nullptr) return;
  released_ = PyEval_SaveThread();
  if (ask_at == Deadline::max() && PyThread_get_thread_ident() == main_thread)
    ask_at = std::chrono::steady_clock::now() + between_signal_checks;
}

// A handler's exception stays set on the thread, for the translator of Interrupted.
bool Call::interrupted() noexcept {
  const Gil gil;
  const bool raised = PyErr_CheckSignals() != 0;
  ask_at = std::chrono::steady_clock::now() + between_signal_checks;
  return raised;
}

std::optional<Stream> Call::cupy_stream(Device& device) {
  if (streams_just_read_.empty()) read_library_streams(device, streams_just_read_);
  const auto found = std::ranges::find(streams_just_read_, "CuPy", &LibraryStream::library);
  return found != streams_just_read_.end() ? std::optional(found->stream) : std::nullopt;
}

void Call::read_current_streams(Device& device, LibraryStreams& streams, std::shared_ptr<const void>* owner) {
  if (owner == nullptr && !streams_just_read_.empty()) return streams.swap(streams_just_read_);
  std::optional<Gil> gil;
  if (released_ != nullptr) gil.emplace();
  std::optional<nb::error_scope> pending;  // an array may be dropped while an exception unwinds
  if (PyErr_Occurred() != nullptr) pending.emplace();
  if (owner == nullptr) return read_library_streams(device, streams);
  nb::list owners;
  read_library_streams(device, streams, &owners);
  if (!owners.empty()) *owner = keep(owners);
}

void* Call::program_context() {
  const Gil gil;
  return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(pycuda_context()));
}

void Call::warn(const std::string& message) {
  const Gil gil;
  issue_warning(nb::str(spell(message, in_python).c_str()));
}

int ordinal_of(const DeviceInfo& device) {
  const std::string& id = device.id;
  int ordinal = -1;
  if (device.is_gpu)
    std::from_chars(id.data() + std::string_view("cuda:").size(), id.data() + id.size(), ordinal);
  return ordinal;
}

void note_main_thread() {
  main_thread =
      nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
}

}  // namespace abreast::python
