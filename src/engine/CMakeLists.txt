abreast_room(engine
  SOURCES
    engine.cpp failures.cpp hold.cpp host_queue.cpp issuer.cpp lane_pools.cpp lane_progress.cpp lifetimes.cpp
    submissions.cpp task_graph.cpp task_table.cpp waits.cpp watcher.cpp workers.cpp
  USES device passes program replay scope)
