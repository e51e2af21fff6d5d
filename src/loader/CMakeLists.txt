abreast_room(loader
  SOURCES cublas.cpp cupti.cpp driver.cpp jit_link.cpp nccl.cpp nvidia_folders.cpp nvrtc.cpp shared_library.cpp
  LIBRARIES abreast_cuda_headers ${CMAKE_DL_LIBS})
# A wheel is used far from where it was built.
if(NOT SKBUILD)
  set(build_root "${ABREAST_CUDA_ROOT}")
endif()
set_source_files_properties(nvidia_folders.cpp PROPERTIES
  COMPILE_DEFINITIONS "ABREAST_BUILD_CUDA_ROOT=\"${build_root}\"")
