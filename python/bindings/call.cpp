#include "bindings/call.hpp"

#include <charconv>
#include <chrono>
#include <optional>

#include "bindings/library_streams.hpp"
#include "bindings/scopes.hpp"
#include "runtime/core.hpp"

namespace abreast::python {
namespace {

constexpr auto between_signal_checks = std::chrono::milliseconds(50);

unsigned long main_thread = 0;
Import issue_warning{"abreast._errors", "warn"};
Import pycuda_context{"abreast._pycuda", "program_context"};

}  // namespace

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

void Call::add_current_streams(Core& core, Request& request) {
  if (!core.info().is_gpu) return;
  const Gil gil;
  const nb::error_scope pending;
  LibraryStreams streams;
  nb::list owners;
  if (read_current_streams(ordinal_of(core), streams, &owners)) request.add_stream(nullptr);
  for (const LibraryStream& each : streams) request.add_stream(each.stream);
  if (!owners.empty()) request.more().streams_owner = keep(owners);
}

void Call::add_capturable_streams(Core& core, LibraryStreams& streams) {
  std::optional<Gil> gil;
  if (released_ != nullptr) gil.emplace();
  std::optional<nb::error_scope> pending;  // an array may be dropped while an exception unwinds
  if (PyErr_Occurred() != nullptr) pending.emplace();
  read_current_streams(ordinal_of(core), streams);
  note_blocking_streams(core.device());
}

void* Call::program_context() {
  const Gil gil;
  return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(pycuda_context()));
}

void Call::warn(const std::string& message) {
  const Gil gil;
  issue_warning(nb::str(message.c_str()));
}

int ordinal_of(const Core& core) {
  const std::string& id = core.info().id;
  int ordinal = -1;
  if (core.info().is_gpu)
    std::from_chars(id.data() + std::string_view("cuda:").size(), id.data() + id.size(), ordinal);
  return ordinal;
}

// 2 is the calling thread's default stream, but another thread may issue the task. The legacy one covers it.
Stream stream_from(std::uintptr_t number) { return number <= 2 ? nullptr : reinterpret_cast<Stream>(number); }

void note_main_thread() {
  main_thread =
      nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
}

}  // namespace abreast::python
