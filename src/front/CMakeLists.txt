abreast_room(front
  SOURCES
    aliasing.cpp arguments.cpp bodies.cpp collective.cpp core.cpp foreign_graphs.cpp joining.cpp kernel.cpp launch.cpp modules.cpp
    numbers.cpp params.cpp part_check.cpp plan_layout.cpp plan_loop.cpp plan_state.cpp plan_tuning.cpp recording.cpp repeating.cpp
    runtime.cpp runtimes.cpp scopes.cpp serial.cpp sharing.cpp storage.cpp submit.cpp transfers.cpp waits.cpp wording.cpp
  USES device program scope
  HIDES cpu cuda engine loader passes replay system)
target_link_libraries(abreast_front PRIVATE abreast_cuda_headers)
