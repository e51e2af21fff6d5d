abreast_room(runtime
  SOURCES
    arguments.cpp bodies.cpp core.cpp core_lifetimes.cpp core_threads.cpp core_urgency.cpp core_waits.cpp dispatch.cpp failures.cpp foreign_graphs.cpp
    host_queue.cpp issuer.cpp issuer_progress.cpp joining.cpp lane_pools.cpp launch_call.cpp modules.cpp numbers.cpp params.cpp plan_layout.cpp plan_state.cpp plan_tuning.cpp
    recording.cpp scheduler.cpp scope.cpp serial.cpp settings.cpp sharing.cpp storage.cpp stored_graph.cpp task_graph.cpp
    task_table.cpp transfers.cpp window_graphs.cpp
  USES device schedule
  LIBRARIES Threads::Threads abreast_cuda_headers)
