// CUPTI's driver callbacks alone. The fake driver reports each of its calls here.

#include <cupti_callbacks.h>

#include <initializer_list>

namespace {
CUpti_CallbackFunc callback = nullptr;
void* subscriber_data = nullptr;
bool is_enabled = false;
}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc function, void* data) {
  if (callback != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  *subscriber = reinterpret_cast<CUpti_SubscriberHandle>(&callback);
  callback = function;
  subscriber_data = data;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  callback = nullptr;
  is_enabled = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle, CUpti_CallbackDomain domain) {
  is_enabled = enable != 0 && domain == CUPTI_CB_DOMAIN_DRIVER_API;
  return CUPTI_SUCCESS;
}

// With no status, the call is about to be made.
void report_call(const char* name, const void* parameters, CUresult* status) {
  CUpti_CallbackData data{};
  data.functionName = name;
  data.functionParams = parameters;
  data.functionReturnValue = status;
  data.callbackSite = status == nullptr ? CUPTI_API_ENTER : CUPTI_API_EXIT;
  if (is_enabled) callback(subscriber_data, CUPTI_CB_DOMAIN_DRIVER_API, 1, &data);
}

bool has_subscriber() { return callback != nullptr; }

// The rest of the table, which nothing here calls.
#define UNUSED(name)                      \
  CUptiResult unused_##name() asm(#name); \
  CUptiResult unused_##name() { return CUPTI_ERROR_NOT_SUPPORTED; }
UNUSED(cuptiGetVersion)
UNUSED(cuptiGetResultString)
UNUSED(cuptiGetCallbackName)
UNUSED(cuptiEnableCallback)
UNUSED(cuptiGetStreamIdEx)
UNUSED(cuptiGetTimestamp)
UNUSED(cuptiActivityRegisterCallbacks)
UNUSED(cuptiActivityEnableAndDump)
UNUSED(cuptiActivityEnable)
UNUSED(cuptiActivityDisable)
UNUSED(cuptiActivityFlushAll)
UNUSED(cuptiActivityGetNextRecord)
UNUSED(cuptiActivityGetNumDroppedRecords)
UNUSED(cuptiActivityConfigureUnifiedMemoryCounter)
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
