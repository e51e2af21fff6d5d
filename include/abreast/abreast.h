/* The C interface: C99, and the base for bindings in other languages.
 *
 * No call throws, calls back, or keeps anything in the calling thread. A call that fails gives a status and a
 * message, and leaves its outputs as they were. A struct whose first member is `size` may grow: zero it, and
 * set that to its sizeof. Enumerations may gain values. Nothing else will change. */
#ifndef ABREAST_ABREAST_H
#define ABREAST_ABREAST_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming) */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Versions ---- */

/** It rises with each release that adds to this header. */
#define ABREAST_INTERFACE 2

/** The library's ABREAST_INTERFACE. A program needs at least the one that it was written for. */
uint32_t abreast_interface(void);

/** The library's release, such as "0.1.0". */
const char* abreast_version(void);

/* ---- Statuses and handles ---- */

typedef int32_t abreast_status;
enum {
  ABREAST_OK = 0,
  ABREAST_NOT_READY = 1,      /**< A wait's time ran out. The work goes on. */
  ABREAST_BAD_HANDLE = 2,     /**< It was released, was never made, or is of another kind. */
  ABREAST_ARGUMENT_ERROR = 3, /**< Nothing was submitted. */
  ABREAST_STATE_ERROR = 4,    /**< The call is not allowed where it was made. */
  ABREAST_COMPILE_ERROR = 5,
  ABREAST_OUT_OF_MEMORY = 6,
  ABREAST_DEVICE_ERROR = 7, /**< A driver, library or compiler is missing, or a call to one failed. */
  ABREAST_DEVICE_FAULT = 8, /**< The device's context is dead, for good. */
  ABREAST_TASK_ERROR = 9,   /**< A task failed after it was submitted. */
  ABREAST_TRACE_ERROR = 10,
  ABREAST_OTHER_ERROR = 11,
  ABREAST_CAPTURE_SPOILT = 12 /**< Only from abreast_take_capture. Nothing ran, so it may be tried again. */
};

/** Never 0, and never given out twice. Any thread may use one. */
typedef uint64_t abreast_handle;
typedef abreast_handle abreast_caller;
typedef abreast_handle abreast_array;
typedef abreast_handle abreast_kernel;
typedef abreast_handle abreast_plan;
typedef abreast_handle abreast_reservation;
typedef abreast_handle abreast_profile;
typedef abreast_handle abreast_report;

/** Ends a handle. What tasks and plans still use lasts as long as they need it. Releasing 0 does nothing. */
abreast_status abreast_release(abreast_handle handle);

/* ---- Callers ---- */

/** A caller is one sequence of calls: a thread's, a coroutine's or a Julia task's. It has the open scopes,
 * the chosen device and the last message. It may move between threads, and calls that share it take turns.
 * Making one starts no device. Releasing it ends its scopes. */
abreast_status abreast_open(abreast_caller* caller);

/** Why the caller's last failed call failed. Never null. It lasts until that caller's next call. */
const char* abreast_message(abreast_caller caller);

/** Chooses where the caller's new arrays and kernels go: "cuda", "cuda:N" or "cpu". Until then, and with
 * null, it is ABREAST_DEVICE, else the first GPU, else the CPU device. */
abreast_status abreast_use_device(abreast_caller caller, const char* device);

/** Its strings last for good. */
typedef struct abreast_device {
  size_t size;
  const char* id; /**< "cuda:0" or "cpu". */
  const char* name;
  size_t memory_bytes;
  uint32_t is_gpu;
  uint32_t compute_capability; /**< 90 for 9.0. */
  uint32_t sms;
  uint32_t max_threads_per_block;
} abreast_device;
abreast_status abreast_get_device(abreast_caller caller, abreast_device* device);

/** What the device has done so far, which shows the path that work took. */
typedef struct abreast_counters {
  size_t size;
  uint64_t tasks;
  uint64_t launches; /**< Kernels launched on their own. */
  uint64_t batches;
  uint64_t batched_launches; /**< The launches that those batches stood for. */
  uint64_t replays;          /**< Graphs launched. */
  uint64_t graphs_built;
  uint64_t waits; /**< Of one lane for another. */
} abreast_counters;
abreast_status abreast_get_counters(abreast_caller caller, abreast_counters* counters);

/* ---- Memory ---- */

/** The type of an operand's elements. */
enum {
  ABREAST_BOOL = 1,
  ABREAST_INT8 = 2,
  ABREAST_INT16 = 3,
  ABREAST_INT32 = 4,
  ABREAST_INT64 = 5,
  ABREAST_UINT8 = 6,
  ABREAST_UINT16 = 7,
  ABREAST_UINT32 = 8,
  ABREAST_UINT64 = 9,
  ABREAST_FLOAT16 = 10,
  ABREAST_BFLOAT16 = 11,
  ABREAST_FLOAT32 = 12,
  ABREAST_FLOAT64 = 13,
  ABREAST_COMPLEX64 = 14,
  ABREAST_COMPLEX128 = 15,
  ABREAST_POINTER = 16
};
/** The type of a struct of this many bytes. */
#define ABREAST_STRUCT(bytes) ((uint32_t)(bytes) << 8)

/** Where an operand's elements are. */
enum {
  ABREAST_ON_HOST = 1,  /**< At `data`, in ordinary memory. As a kernel's argument it is one value. */
  ABREAST_IN_ARRAY = 2, /**< In `array`, from byte `offset`. */
  /** At `data`, in another library's device memory. A task follows the work on `stream`, which then follows
   * the task: at once, or in a concurrent scope at its end. From then on the memory may be freed in that
   * stream's order. A plan needs the memory and the stream for as long as it is run. */
  ABREAST_BORROWED = 3
};

/** Elements that a task is given. Tasks are ordered by the bytes that their operands cover. */
typedef struct abreast_operand {
  uint16_t where;
  uint16_t only_read; /**< 1 promises that a kernel only reads it, though its parameter is not const. */
  uint32_t type;
  size_t count;
  abreast_array array;
  size_t offset;
  const void* data;
  void* stream; /**< A CUstream. Null is the legacy default stream. */
} abreast_operand;

/** Submitted work: a plain value, which needs no release. All zeros is a task that is done. Calls that
 * submit take null where it is not wanted. */
typedef struct abreast_task {
  uint64_t opaque[2];
} abreast_task;

enum { ABREAST_DEVICE_MEMORY = 0, ABREAST_PINNED_MEMORY = 1 };

/** An array is bytes, not initialised. Each operand gives them a type. */
abreast_status abreast_allocate(abreast_caller caller, size_t bytes, uint32_t memory, abreast_array* array);

/** Taking it waits for no task. The host may use pinned memory's after abreast_wait_for. */
abreast_status abreast_get_address(abreast_caller caller, abreast_array array, void** address);

/** A source on the host may be changed once this returns. With a destination there, it waits. */
abreast_status abreast_copy(abreast_caller caller, const abreast_operand* to, const abreast_operand* from,
                            abreast_task* task);

abreast_status abreast_zero(abreast_caller caller, const abreast_operand* elements, abreast_task* task);

/* ---- Kernels ---- */

typedef struct abreast_source {
  size_t size;
  const char* text; /**< CUDA C++ or PTX. Give this or `path`. */
  const char* path;
  const char* name;           /**< Needed where there are several kernels, or a template. */
  const char* const* options; /**< In NVRTC's spelling. */
  size_t option_count;
} abreast_source;
abreast_status abreast_compile(abreast_caller caller, const abreast_source* source, abreast_kernel* kernel);

typedef struct abreast_launch_options {
  size_t size;
  const char* name; /**< For errors, schedules and reports. Null for the kernel's. */
  /** Memory that the kernel reaches other than through its arguments. `writes` may be read too. */
  const abreast_operand* reads;
  size_t read_count;
  const abreast_operand* writes;
  size_t write_count;
  size_t shared_bytes;
  uint64_t cooperative;
} abreast_launch_options;

/** Numbers convert to the parameters' types. `options` may be null. */
abreast_status abreast_launch(abreast_caller caller, abreast_kernel kernel, const uint32_t grid[3],
                              const uint32_t block[3], const abreast_operand* arguments, size_t count,
                              const abreast_launch_options* options, abreast_task* task);

/** Until the capture ends, a launch on this CUstream is kept, and does not run. It must be a stream of the
 * GPU's primary context, and not a default one. */
abreast_status abreast_begin_capture(abreast_caller caller, void* stream);

/** Ends the capture, even if it fails, and submits its one launch, with the name, reads and writes in
 * `options`. With none declared it is ordered against every task. It is ordered with the stream as borrowed
 * memory is. Its kernel's module must stay loaded for good. With null `options` the launch is dropped. */
abreast_status abreast_end_capture(abreast_caller caller, const abreast_launch_options* options,
                                   abreast_task* task);

/** A launch of a kernel that another library has loaded. */
typedef struct abreast_foreign_launch {
  size_t size;
  void* function; /**< A CUfunction of the GPU's primary context. Its module must stay loaded for good. */
  void* stream;   /**< The CUstream that it is ordered with, as borrowed memory is. */
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t shared_bytes;
  uint32_t cooperative;
  const void* const* arguments; /**< The address of each value, as for cuLaunchKernel. */
  const size_t* argument_sizes; /**< They are checked against the kernel's. */
  size_t argument_count;
  /** 1 if the first argument has a 32-bit random seed at byte `seed_offset`. Each run of a plan renews it. */
  uint32_t has_seed;
  uint32_t seed_offset;
} abreast_foreign_launch;

/** Submits it, with the name, reads and writes in `options`, which may be null. With none declared it is
 * ordered against every task. No stream is captured, so other threads may do anything meanwhile. */
abreast_status abreast_launch_foreign(abreast_caller caller, const abreast_foreign_launch* launch,
                                      const abreast_launch_options* options, abreast_task* task);

/** Ends the capture, even if it fails, and gives its one launch for abreast_launch_foreign. The arguments
 * last until the caller takes another. It gives ABREAST_CAPTURE_SPOILT if any thread waited for the stream or
 * the whole GPU meanwhile. */
abreast_status abreast_take_capture(abreast_caller caller, abreast_foreign_launch* launch);

/* ---- Scopes and plans ---- */

enum {
  ABREAST_CONCURRENT = 1,  /**< Launches and copies are held, to be reordered and batched. */
  ABREAST_URGENT = 2,      /**< Tasks go first, and on the reserved SMs if there are any. */
  ABREAST_RECORD = 3,      /**< Tasks do not run, but make a plan. */
  ABREAST_RECORD_TUNED = 4 /**< The same, and the plan's first runs try schedules. */
};
abreast_status abreast_begin(abreast_caller caller, uint32_t scope);

/** Ends the innermost scope, even if it fails. A recording goes to `plan`, or is dropped if that is null. */
abreast_status abreast_end(abreast_caller caller, abreast_plan* plan);

/** Each launch that has a seed gets a random one. */
abreast_status abreast_run(abreast_caller caller, abreast_plan plan, abreast_task* task);

/** Submits `times` runs. If `until` is not null, it stops after the first run that leaves that operand's one
 * element true, and blocks until then. `runs` gets their number and `task` the last, unless they are null. */
abreast_status abreast_repeat(abreast_caller caller, abreast_plan plan, size_t times,
                              const abreast_operand* until, size_t* runs, abreast_task* task);

/** How many of its launches have a seed, with those of the plans that were run into it. */
abreast_status abreast_count_seeds(abreast_caller caller, abreast_plan plan, size_t* count);

/** Runs it with these seeds, in the order in which their launches were recorded. A recording refuses it. */
abreast_status abreast_run_with_seeds(abreast_caller caller, abreast_plan plan, const uint32_t* seeds,
                                      size_t count, abreast_task* task);

/** Keeps every caller's ordinary tasks off at least `sms` SMs, until the reservation is released. `kept`, if
 * not null, gets their number, which is 0 where the device cannot split its SMs. */
abreast_status abreast_reserve(abreast_caller caller, int64_t sms, abreast_reservation* reservation,
                               uint32_t* kept);

/** Starts all that is held. */
abreast_status abreast_flush(abreast_caller caller);

/* ---- Waits. Each gives ABREAST_NOT_READY after `microseconds`; with 0 it only asks. ---- */

#define ABREAST_FOREVER UINT64_MAX

abreast_status abreast_wait(abreast_caller caller, abreast_task task, uint64_t microseconds);

/** For every task that uses these elements, or with `only_read` for those that write them. */
abreast_status abreast_wait_for(abreast_caller caller, const abreast_operand* elements,
                                uint64_t microseconds);

/** For all that this caller has submitted. */
abreast_status abreast_wait_all(abreast_caller caller, uint64_t microseconds);

/* ---- Covariance ---- */

typedef struct abreast_cov_options {
  size_t size;
  size_t variables;
  size_t observations;
  uint32_t by_variable; /**< 1 if each variable's values lie together, and 0 if each observation's do. */
  uint32_t ddof;        /**< The divisor is `observations - ddof`. */
  uint64_t single;      /**< 1 for a result in float32 or complex64. It is faster where float64 is slow. */
} abreast_cov_options;

/** Gives a new square matrix, by columns, of float64, or complex128 for complex values. */
abreast_status abreast_covariance(abreast_caller caller, const abreast_operand* values,
                                  const abreast_cov_options* options, abreast_array* matrix);

/* ---- Why work did not overlap ---- */

/** Records every caller's tasks on the device, and on a GPU all other CUDA work in the process. */
abreast_status abreast_begin_profile(abreast_caller caller, abreast_profile* profile);

/** Waits for the device and ends the recording, which is also written to `path` unless that is null. */
abreast_status abreast_end_profile(abreast_caller caller, abreast_profile profile, const char* path,
                                   abreast_report* report);

typedef struct abreast_explain_options {
  size_t size;
  const double* from_ms; /**< From the trace's first event. Null for no limit. */
  const double* to_ms;
  const char* range; /**< The name of an NVTX range or an annotation, or null. */
} abreast_explain_options;

/** Reads a trace of abreast's, PyTorch's or Nsight Systems'. It needs no GPU. `options` may be null. */
abreast_status abreast_explain(abreast_caller caller, const char* path,
                               const abreast_explain_options* options, abreast_report* report);

/** Its strings last as long as the report. */
typedef struct abreast_finding {
  size_t size;
  const char* cause; /**< Such as "host-sync". */
  const char* title;
  const char* summary;
  const char* fix;
  const char* location; /**< Null where it is unknown. */
  double speedup;       /**< NaN where it is unknown. */
  int32_t device;
  uint32_t assumes_independence;
} abreast_finding;
abreast_status abreast_count_findings(abreast_caller caller, abreast_report report, size_t* count);

/** Number 0 has the largest gain. */
abreast_status abreast_get_finding(abreast_caller caller, abreast_report report, size_t number,
                                   abreast_finding* finding);

enum { ABREAST_TEXT = 0, ABREAST_COLOURED_TEXT = 1, ABREAST_JSON = 2, ABREAST_HTML = 3 };

/** A report in any format; as text, a kernel's name or a plan's schedule. It lasts until the caller's next
 * call. */
abreast_status abreast_describe(abreast_caller caller, abreast_handle handle, uint32_t format,
                                const char** text);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
