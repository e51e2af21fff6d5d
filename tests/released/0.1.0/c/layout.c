#include <abreast/abreast.h>

_Static_assert(ABREAST_INTERFACE >= 1u, "this has changed since it was released");
_Static_assert(ABREAST_OK == 0u, "this has changed since it was released");
_Static_assert(ABREAST_NOT_READY == 1u, "this has changed since it was released");
_Static_assert(ABREAST_BAD_HANDLE == 2u, "this has changed since it was released");
_Static_assert(ABREAST_ARGUMENT_ERROR == 3u, "this has changed since it was released");
_Static_assert(ABREAST_STATE_ERROR == 4u, "this has changed since it was released");
_Static_assert(ABREAST_COMPILE_ERROR == 5u, "this has changed since it was released");
_Static_assert(ABREAST_OUT_OF_MEMORY == 6u, "this has changed since it was released");
_Static_assert(ABREAST_DEVICE_ERROR == 7u, "this has changed since it was released");
_Static_assert(ABREAST_DEVICE_FAULT == 8u, "this has changed since it was released");
_Static_assert(ABREAST_TASK_ERROR == 9u, "this has changed since it was released");
_Static_assert(ABREAST_TRACE_ERROR == 10u, "this has changed since it was released");
_Static_assert(ABREAST_OTHER_ERROR == 11u, "this has changed since it was released");
_Static_assert(ABREAST_BOOL == 1u, "this has changed since it was released");
_Static_assert(ABREAST_INT8 == 2u, "this has changed since it was released");
_Static_assert(ABREAST_INT16 == 3u, "this has changed since it was released");
_Static_assert(ABREAST_INT32 == 4u, "this has changed since it was released");
_Static_assert(ABREAST_INT64 == 5u, "this has changed since it was released");
_Static_assert(ABREAST_UINT8 == 6u, "this has changed since it was released");
_Static_assert(ABREAST_UINT16 == 7u, "this has changed since it was released");
_Static_assert(ABREAST_UINT32 == 8u, "this has changed since it was released");
_Static_assert(ABREAST_UINT64 == 9u, "this has changed since it was released");
_Static_assert(ABREAST_FLOAT16 == 10u, "this has changed since it was released");
_Static_assert(ABREAST_BFLOAT16 == 11u, "this has changed since it was released");
_Static_assert(ABREAST_FLOAT32 == 12u, "this has changed since it was released");
_Static_assert(ABREAST_FLOAT64 == 13u, "this has changed since it was released");
_Static_assert(ABREAST_COMPLEX64 == 14u, "this has changed since it was released");
_Static_assert(ABREAST_COMPLEX128 == 15u, "this has changed since it was released");
_Static_assert(ABREAST_POINTER == 16u, "this has changed since it was released");
_Static_assert(ABREAST_ON_HOST == 1u, "this has changed since it was released");
_Static_assert(ABREAST_IN_ARRAY == 2u, "this has changed since it was released");
_Static_assert(ABREAST_BORROWED == 3u, "this has changed since it was released");
_Static_assert(ABREAST_DEVICE_MEMORY == 0u, "this has changed since it was released");
_Static_assert(ABREAST_PINNED_MEMORY == 1u, "this has changed since it was released");
_Static_assert(ABREAST_CONCURRENT == 1u, "this has changed since it was released");
_Static_assert(ABREAST_URGENT == 2u, "this has changed since it was released");
_Static_assert(ABREAST_RECORD == 3u, "this has changed since it was released");
_Static_assert(ABREAST_RECORD_TUNED == 4u, "this has changed since it was released");
_Static_assert(ABREAST_TEXT == 0u, "this has changed since it was released");
_Static_assert(ABREAST_COLOURED_TEXT == 1u, "this has changed since it was released");
_Static_assert(ABREAST_JSON == 2u, "this has changed since it was released");
_Static_assert(ABREAST_HTML == 3u, "this has changed since it was released");
_Static_assert(ABREAST_FOREVER == 18446744073709551615u, "this has changed since it was released");
_Static_assert(ABREAST_STRUCT(24) == 6144u, "this has changed since it was released");
_Static_assert(sizeof(abreast_device) >= 48u, "this has changed since it was released");
_Static_assert(offsetof(abreast_device, size) == 0u, "this has changed since it was released");
_Static_assert(offsetof(abreast_device, id) == 8u, "this has changed since it was released");
_Static_assert(offsetof(abreast_device, name) == 16u, "this has changed since it was released");
_Static_assert(offsetof(abreast_device, memory_bytes) == 24u, "this has changed since it was released");
_Static_assert(offsetof(abreast_device, is_gpu) == 32u, "this has changed since it was released");
_Static_assert(offsetof(abreast_device, compute_capability) == 36u, "this has changed since it was released");
_Static_assert(offsetof(abreast_device, sms) == 40u, "this has changed since it was released");
_Static_assert(offsetof(abreast_device, max_threads_per_block) == 44u, "this has changed since it was released");
_Static_assert(sizeof(abreast_counters) >= 64u, "this has changed since it was released");
_Static_assert(offsetof(abreast_counters, size) == 0u, "this has changed since it was released");
_Static_assert(offsetof(abreast_counters, tasks) == 8u, "this has changed since it was released");
_Static_assert(offsetof(abreast_counters, launches) == 16u, "this has changed since it was released");
_Static_assert(offsetof(abreast_counters, batches) == 24u, "this has changed since it was released");
_Static_assert(offsetof(abreast_counters, batched_launches) == 32u, "this has changed since it was released");
_Static_assert(offsetof(abreast_counters, replays) == 40u, "this has changed since it was released");
_Static_assert(offsetof(abreast_counters, graphs_built) == 48u, "this has changed since it was released");
_Static_assert(offsetof(abreast_counters, waits) == 56u, "this has changed since it was released");
_Static_assert(sizeof(abreast_operand) == 48u, "this has changed since it was released");
_Static_assert(offsetof(abreast_operand, where) == 0u, "this has changed since it was released");
_Static_assert(offsetof(abreast_operand, only_read) == 2u, "this has changed since it was released");
_Static_assert(offsetof(abreast_operand, type) == 4u, "this has changed since it was released");
_Static_assert(offsetof(abreast_operand, count) == 8u, "this has changed since it was released");
_Static_assert(offsetof(abreast_operand, array) == 16u, "this has changed since it was released");
_Static_assert(offsetof(abreast_operand, offset) == 24u, "this has changed since it was released");
_Static_assert(offsetof(abreast_operand, data) == 32u, "this has changed since it was released");
_Static_assert(offsetof(abreast_operand, stream) == 40u, "this has changed since it was released");
_Static_assert(sizeof(abreast_task) == 16u, "this has changed since it was released");
_Static_assert(offsetof(abreast_task, opaque) == 0u, "this has changed since it was released");
_Static_assert(sizeof(abreast_source) >= 48u, "this has changed since it was released");
_Static_assert(offsetof(abreast_source, size) == 0u, "this has changed since it was released");
_Static_assert(offsetof(abreast_source, text) == 8u, "this has changed since it was released");
_Static_assert(offsetof(abreast_source, path) == 16u, "this has changed since it was released");
_Static_assert(offsetof(abreast_source, name) == 24u, "this has changed since it was released");
_Static_assert(offsetof(abreast_source, options) == 32u, "this has changed since it was released");
_Static_assert(offsetof(abreast_source, option_count) == 40u, "this has changed since it was released");
_Static_assert(sizeof(abreast_launch_options) >= 64u, "this has changed since it was released");
_Static_assert(offsetof(abreast_launch_options, size) == 0u, "this has changed since it was released");
_Static_assert(offsetof(abreast_launch_options, name) == 8u, "this has changed since it was released");
_Static_assert(offsetof(abreast_launch_options, reads) == 16u, "this has changed since it was released");
_Static_assert(offsetof(abreast_launch_options, read_count) == 24u, "this has changed since it was released");
_Static_assert(offsetof(abreast_launch_options, writes) == 32u, "this has changed since it was released");
_Static_assert(offsetof(abreast_launch_options, write_count) == 40u, "this has changed since it was released");
_Static_assert(offsetof(abreast_launch_options, shared_bytes) == 48u, "this has changed since it was released");
_Static_assert(offsetof(abreast_launch_options, cooperative) == 56u, "this has changed since it was released");
_Static_assert(sizeof(abreast_cov_options) >= 40u, "this has changed since it was released");
_Static_assert(offsetof(abreast_cov_options, size) == 0u, "this has changed since it was released");
_Static_assert(offsetof(abreast_cov_options, variables) == 8u, "this has changed since it was released");
_Static_assert(offsetof(abreast_cov_options, observations) == 16u, "this has changed since it was released");
_Static_assert(offsetof(abreast_cov_options, by_variable) == 24u, "this has changed since it was released");
_Static_assert(offsetof(abreast_cov_options, ddof) == 28u, "this has changed since it was released");
_Static_assert(offsetof(abreast_cov_options, single) == 32u, "this has changed since it was released");
_Static_assert(sizeof(abreast_explain_options) >= 32u, "this has changed since it was released");
_Static_assert(offsetof(abreast_explain_options, size) == 0u, "this has changed since it was released");
_Static_assert(offsetof(abreast_explain_options, from_ms) == 8u, "this has changed since it was released");
_Static_assert(offsetof(abreast_explain_options, to_ms) == 16u, "this has changed since it was released");
_Static_assert(offsetof(abreast_explain_options, range) == 24u, "this has changed since it was released");
_Static_assert(sizeof(abreast_finding) >= 64u, "this has changed since it was released");
_Static_assert(offsetof(abreast_finding, size) == 0u, "this has changed since it was released");
_Static_assert(offsetof(abreast_finding, cause) == 8u, "this has changed since it was released");
_Static_assert(offsetof(abreast_finding, title) == 16u, "this has changed since it was released");
_Static_assert(offsetof(abreast_finding, summary) == 24u, "this has changed since it was released");
_Static_assert(offsetof(abreast_finding, fix) == 32u, "this has changed since it was released");
_Static_assert(offsetof(abreast_finding, location) == 40u, "this has changed since it was released");
_Static_assert(offsetof(abreast_finding, speedup) == 48u, "this has changed since it was released");
_Static_assert(offsetof(abreast_finding, device) == 56u, "this has changed since it was released");
_Static_assert(offsetof(abreast_finding, assumes_independence) == 60u, "this has changed since it was released");
_Static_assert(_Generic(&((abreast_device*)0)->size, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_device*)0)->id, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_device*)0)->name, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_device*)0)->memory_bytes, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_device*)0)->is_gpu, uint32_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_device*)0)->compute_capability, uint32_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_device*)0)->sms, uint32_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_device*)0)->max_threads_per_block, uint32_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_counters*)0)->size, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_counters*)0)->tasks, uint64_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_counters*)0)->launches, uint64_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_counters*)0)->batches, uint64_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_counters*)0)->batched_launches, uint64_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_counters*)0)->replays, uint64_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_counters*)0)->graphs_built, uint64_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_counters*)0)->waits, uint64_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_operand*)0)->where, uint16_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_operand*)0)->only_read, uint16_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_operand*)0)->type, uint32_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_operand*)0)->count, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_operand*)0)->array, abreast_array (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_operand*)0)->offset, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_operand*)0)->data, const void* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_operand*)0)->stream, void* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_task*)0)->opaque, uint64_t (*)[2]: 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_source*)0)->size, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_source*)0)->text, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_source*)0)->path, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_source*)0)->name, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_source*)0)->options, const char* const* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_source*)0)->option_count, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_launch_options*)0)->size, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_launch_options*)0)->name, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_launch_options*)0)->reads, const abreast_operand* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_launch_options*)0)->read_count, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_launch_options*)0)->writes, const abreast_operand* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_launch_options*)0)->write_count, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_launch_options*)0)->shared_bytes, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_launch_options*)0)->cooperative, uint64_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_cov_options*)0)->size, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_cov_options*)0)->variables, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_cov_options*)0)->observations, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_cov_options*)0)->by_variable, uint32_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_cov_options*)0)->ddof, uint32_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_cov_options*)0)->single, uint64_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_explain_options*)0)->size, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_explain_options*)0)->from_ms, const double* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_explain_options*)0)->to_ms, const double* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_explain_options*)0)->range, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_finding*)0)->size, size_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_finding*)0)->cause, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_finding*)0)->title, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_finding*)0)->summary, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_finding*)0)->fix, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_finding*)0)->location, const char* (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_finding*)0)->speedup, double (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_finding*)0)->device, int32_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic(&((abreast_finding*)0)->assumes_independence, uint32_t (*): 1), "this has changed since it was released");
_Static_assert(_Generic((abreast_status)0, int32_t: 1), "this has changed since it was released");
_Static_assert(_Generic((abreast_handle)0, uint64_t: 1), "this has changed since it was released");
_Static_assert(_Generic((abreast_caller)0, abreast_handle: 1), "this has changed since it was released");
_Static_assert(_Generic((abreast_array)0, abreast_handle: 1), "this has changed since it was released");
_Static_assert(_Generic((abreast_kernel)0, abreast_handle: 1), "this has changed since it was released");
_Static_assert(_Generic((abreast_plan)0, abreast_handle: 1), "this has changed since it was released");
_Static_assert(_Generic((abreast_reservation)0, abreast_handle: 1), "this has changed since it was released");
_Static_assert(_Generic((abreast_profile)0, abreast_handle: 1), "this has changed since it was released");
_Static_assert(_Generic((abreast_report)0, abreast_handle: 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_interface, uint32_t (*)(void): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_version, const char* (*)(void): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_release, abreast_status (*)(abreast_handle handle): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_open, abreast_status (*)(abreast_caller* caller): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_message, const char* (*)(abreast_caller caller): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_use_device, abreast_status (*)(abreast_caller caller, const char* device): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_get_device, abreast_status (*)(abreast_caller caller, abreast_device* device): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_get_counters, abreast_status (*)(abreast_caller caller, abreast_counters* counters): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_allocate, abreast_status (*)(abreast_caller caller, size_t bytes, uint32_t memory, abreast_array* array): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_get_address, abreast_status (*)(abreast_caller caller, abreast_array array, void** address): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_copy, abreast_status (*)(abreast_caller caller, const abreast_operand* to, const abreast_operand* from, abreast_task* task): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_zero, abreast_status (*)(abreast_caller caller, const abreast_operand* elements, abreast_task* task): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_compile, abreast_status (*)(abreast_caller caller, const abreast_source* source, abreast_kernel* kernel): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_launch, abreast_status (*)(abreast_caller caller, abreast_kernel kernel, const uint32_t grid[3], const uint32_t block[3], const abreast_operand* arguments, size_t count, const abreast_launch_options* options, abreast_task* task): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_begin_capture, abreast_status (*)(abreast_caller caller, void* stream): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_end_capture, abreast_status (*)(abreast_caller caller, const abreast_launch_options* options, abreast_task* task): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_begin, abreast_status (*)(abreast_caller caller, uint32_t scope): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_end, abreast_status (*)(abreast_caller caller, abreast_plan* plan): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_run, abreast_status (*)(abreast_caller caller, abreast_plan plan, abreast_task* task): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_reserve, abreast_status (*)(abreast_caller caller, int64_t sms, abreast_reservation* reservation, uint32_t* kept): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_flush, abreast_status (*)(abreast_caller caller): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_wait, abreast_status (*)(abreast_caller caller, abreast_task task, uint64_t microseconds): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_wait_for, abreast_status (*)(abreast_caller caller, const abreast_operand* elements, uint64_t microseconds): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_wait_all, abreast_status (*)(abreast_caller caller, uint64_t microseconds): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_covariance, abreast_status (*)(abreast_caller caller, const abreast_operand* values, const abreast_cov_options* options, abreast_array* matrix): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_begin_profile, abreast_status (*)(abreast_caller caller, abreast_profile* profile): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_end_profile, abreast_status (*)(abreast_caller caller, abreast_profile profile, const char* path, abreast_report* report): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_explain, abreast_status (*)(abreast_caller caller, const char* path, const abreast_explain_options* options, abreast_report* report): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_count_findings, abreast_status (*)(abreast_caller caller, abreast_report report, size_t* count): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_get_finding, abreast_status (*)(abreast_caller caller, abreast_report report, size_t number, abreast_finding* finding): 1), "this has changed since it was released");
_Static_assert(_Generic(&abreast_describe, abreast_status (*)(abreast_caller caller, abreast_handle handle, uint32_t format, const char** text): 1), "this has changed since it was released");

/* The library must have each of them. */
void (*const volatile functions[])(void) = {
    (void (*)(void))abreast_interface,
    (void (*)(void))abreast_version,
    (void (*)(void))abreast_release,
    (void (*)(void))abreast_open,
    (void (*)(void))abreast_message,
    (void (*)(void))abreast_use_device,
    (void (*)(void))abreast_get_device,
    (void (*)(void))abreast_get_counters,
    (void (*)(void))abreast_allocate,
    (void (*)(void))abreast_get_address,
    (void (*)(void))abreast_copy,
    (void (*)(void))abreast_zero,
    (void (*)(void))abreast_compile,
    (void (*)(void))abreast_launch,
    (void (*)(void))abreast_begin_capture,
    (void (*)(void))abreast_end_capture,
    (void (*)(void))abreast_begin,
    (void (*)(void))abreast_end,
    (void (*)(void))abreast_run,
    (void (*)(void))abreast_reserve,
    (void (*)(void))abreast_flush,
    (void (*)(void))abreast_wait,
    (void (*)(void))abreast_wait_for,
    (void (*)(void))abreast_wait_all,
    (void (*)(void))abreast_covariance,
    (void (*)(void))abreast_begin_profile,
    (void (*)(void))abreast_end_profile,
    (void (*)(void))abreast_explain,
    (void (*)(void))abreast_count_findings,
    (void (*)(void))abreast_get_finding,
    (void (*)(void))abreast_describe,
};

int main(void) { return functions[0] == 0 || abreast_interface() < ABREAST_INTERFACE; }
