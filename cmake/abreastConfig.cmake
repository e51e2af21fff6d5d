include("${CMAKE_CURRENT_LIST_DIR}/abreastTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/embed_kernels.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cuda_20.cmake")
