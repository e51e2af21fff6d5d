// NVTX's ranges. They are taken here, not through CUPTI, so that those begun before CUDA starts are kept.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <utf8.h>

#include <cwchar>
#include <iterator>
#include <set>

#include "recorder/injected/injection.hpp"

namespace abreast::detail::recorder {
namespace {

// Domains and registered strings are their text's address, which lasts, in the child of a fork too.
template <class Handle>
Handle kept(const std::string& text) {
  static auto& mutex = *new std::mutex;
  static auto& texts = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return reinterpret_cast<Handle>(const_cast<char*>(texts.insert(text).first->c_str()));
}

std::string text_of(const char* text) { return text != nullptr ? text : ""; }
std::string text_of(const wchar_t* text) {
  std::string narrow;
  if (text != nullptr) utf8::unchecked::utf32to8(text, text + std::wcslen(text), std::back_inserter(narrow));
  return narrow;
}
std::string text_of(const nvtxEventAttributes_t* event) {
  if (event == nullptr) return "";
  if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) return text_of(event->message.ascii);
  if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE) return text_of(event->message.unicode);
  return event->messageType == NVTX_MESSAGE_TYPE_REGISTERED
             ? text_of(reinterpret_cast<const char*>(event->message.registered))
             : "";
}

void begin_range(std::uint64_t key, const std::string& name) {
  if (SpoolWriter* spool = injected_spool())
    spool->add(spool::RangeEdge{now(), key, spool->text(name.empty() ? "unnamed" : name), thread_id()});
}

void end_range(std::uint64_t key) {
  if (SpoolWriter* spool = injected_spool()) spool->add(spool::RangeEdge{now(), key, 0, thread_id()});
}

template <class Message>
int push(nvtxDomainHandle_t domain, Message message) {
  begin_range(reinterpret_cast<std::uintptr_t>(domain), text_of(message));
  return NVTX_NO_PUSH_POP_TRACKING;
}

int pop(nvtxDomainHandle_t domain) {
  end_range(reinterpret_cast<std::uintptr_t>(domain));
  return NVTX_NO_PUSH_POP_TRACKING;
}

std::atomic<nvtxRangeId_t> last_range = 0;

template <class Message>
nvtxRangeId_t start(nvtxDomainHandle_t, Message message) {
  const nvtxRangeId_t id = ++last_range;
  begin_range(id | spool::RangeEdge::any_thread, text_of(message));
  return id;
}

void stop(nvtxDomainHandle_t, nvtxRangeId_t id) { end_range(id | spool::RangeEdge::any_thread); }

class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &last_) == 0) last_ = 0;
  }

  template <class Function>
  void set(unsigned slot, Function* function) const {
    if (slot <= last_ && slots_[slot] != nullptr)
      *slots_[slot] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned last_ = 0;
};

template <class Message>
void set_plain(const Table& core, unsigned push_slot, unsigned start_slot) {
  core.set(push_slot, +[](Message message) { return push(nullptr, message); });
  core.set(start_slot, +[](Message message) { return start(nullptr, message); });
}

template <class Text>
void set_makers(const Table& domains, unsigned create_slot, unsigned register_slot) {
  domains.set(create_slot, +[](Text name) { return kept<nvtxDomainHandle_t>(text_of(name)); });
  domains.set(
      register_slot, +[](nvtxDomainHandle_t, Text text) { return kept<nvtxStringHandle_t>(text_of(text)); });
}

void take_ranges(const NvtxExportTableCallbacks& callbacks) {
  const Table core(callbacks, NVTX_CB_MODULE_CORE);
  set_plain<const char*>(core, NVTX_CBID_CORE_RangePushA, NVTX_CBID_CORE_RangeStartA);
  set_plain<const wchar_t*>(core, NVTX_CBID_CORE_RangePushW, NVTX_CBID_CORE_RangeStartW);
  set_plain<const nvtxEventAttributes_t*>(core, NVTX_CBID_CORE_RangePushEx, NVTX_CBID_CORE_RangeStartEx);
  core.set(NVTX_CBID_CORE_RangePop, +[] { return pop(nullptr); });
  core.set(NVTX_CBID_CORE_RangeEnd, +[](nvtxRangeId_t id) { stop(nullptr, id); });

  const Table domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push<const nvtxEventAttributes_t*>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, start<const nvtxEventAttributes_t*>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, pop);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, stop);
  set_makers<const char*>(domains, NVTX_CBID_CORE2_DomainCreateA, NVTX_CBID_CORE2_DomainRegisterStringA);
  set_makers<const wchar_t*>(domains, NVTX_CBID_CORE2_DomainCreateW, NVTX_CBID_CORE2_DomainRegisterStringW);
}

}  // namespace
}  // namespace abreast::detail::recorder

// Each library with a copy of NVTX calls this, at its first use of it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  abreast::detail::recorder::take_ranges(*callbacks);
  return 1;
}
