abreast_room(cuda
  SOURCES adopted.cpp context.cpp cuda_device.cpp graphs.cpp kernel_launch.cpp memory.cpp modules.cpp pinned_pool.cpp streams.cpp
  USES device compile loader)
