#pragma once

// What a test's program calls in place of CUDA. No kernel runs: each is given the times that it would have
// had.

#include <cstddef>
#include <cstdint>

/// What a kernel's handle points at.
struct PretendedKernel {
  std::size_t parameters = 0;
  bool is_a_librarys = false;
};

extern "C" {

/// Loads the recorder, as cuInit does.
void pretend_init();
/// Takes CUPTI's one place for a subscriber.
void pretend_other_profiler();
/// Stops reporting work, as when another profiler takes the buffers.
void pretend_lost_buffers();

/// Later streams and work belong to a new green context.
void pretend_green_context();

/// Streams and events are small numbers. Stream 0 is the default one.
void pretend_stream(int stream, bool is_blocking, int priority);
void pretend_launch(int stream, const char* symbol, int blocks, int microseconds);
/// A kernel's parameters are all of eight bytes.
void pretend_launch_on(int stream, const char* symbol, int blocks, int microseconds,
                       const std::uint64_t* arguments, int count);
/// Later launches are of a library's kernels, by a call of the driver's inside one of the CUDA runtime's.
void pretend_use_the_runtime();
std::uint64_t pretend_allocate(std::uint64_t bytes, bool is_managed);
/// Allocations start from the first address again, and the kernels' handles go to others.
void pretend_reset();
/// An address of 0 stands for pinned memory on the host.
void pretend_copy(int stream, std::uint64_t to, std::uint64_t from, std::uint64_t bytes);
/// The last kernel faults for this long from its start, while a megabyte comes.
void pretend_fault(int microseconds, bool is_a_prefetch);
void pretend_upload(int stream, int megabytes, bool is_pinned);
void pretend_load(int microseconds);
void pretend_record(int event, int stream);
void pretend_wait(int stream, int event);
void pretend_synchronize(int stream);
/// Whether the stream is empty.
bool pretend_query(int stream);
}
