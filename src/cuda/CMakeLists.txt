abreast_room(cuda
  SOURCES
    adopted.cpp captures.cpp context.cpp copy_kernel.cpp cuda_device.cpp cuda_kernel.cpp foreign_captures.cpp foreign_code.cpp
    foreign_streams.cpp graphs.cpp kernel_launch.cpp launch_capture.cpp legacy_bridge.cpp linked_fatbins.cpp memory.cpp
    modules.cpp pinned_pool.cpp queue_work.cpp rewriter.cpp shares.cpp streams.cpp transfers.cpp
  USES compile device loader program ptx system)
abreast_embed_text(abreast_cuda copy_ptx copy.ptx)
abreast_embed_text(abreast_cuda loop_ptx loop.ptx)
