#pragma once

// What a test's program calls in place of CUDA. No kernel runs: each is given the times that it would have
// had.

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
void pretend_upload(int stream, int megabytes, bool is_pinned);
void pretend_load(int microseconds);
void pretend_record(int event, int stream);
void pretend_wait(int stream, int event);
void pretend_synchronize(int stream);
/// Whether the stream is empty.
bool pretend_query(int stream);
}
