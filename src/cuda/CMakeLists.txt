abreast_room(cuda
  SOURCES adopted.cpp context.cpp copy_kernel.cpp cuda_device.cpp foreign_streams.cpp graphs.cpp kernel_launch.cpp launch_capture.cpp
    memory.cpp modules.cpp pinned_pool.cpp shares.cpp streams.cpp transfers.cpp
  USES device compile loader)
abreast_embed_text(abreast_cuda copy_ptx copy.ptx)
