add_executable(host_cost host_cost.cpp)
target_include_directories(host_cost PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(host_cost PRIVATE abreast_engine abreast_front abreast_warnings benchmark::benchmark)
add_custom_target(benchmarks DEPENDS host_cost)

add_executable(launch_cost EXCLUDE_FROM_ALL launch_cost.cpp)
target_link_libraries(launch_cost PRIVATE abreast::abreast abreast_warnings)
set_target_properties(launch_cost PROPERTIES BUILD_RPATH "$ORIGIN")

if(NOT abreast_has_nvcc)
  return()
endif()

# Slow to build, so it is left out of the default target.
add_executable(gpu_bench EXCLUDE_FROM_ALL
  by_hand.cu comparisons.cpp copies.cpp first_calls.cpp from_nvcc.cu latency.cpp main.cpp scaling.cpp table.cpp tuning.cpp)
target_include_directories(gpu_bench PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(gpu_bench PRIVATE abreast::abreast abreast_warnings fmt::fmt-header-only)
set_target_properties(gpu_bench PROPERTIES UNITY_BUILD OFF)
abreast_embed_kernels(gpu_bench kernels.cu)
add_dependencies(benchmarks gpu_bench)

# The baseline is written with NCCL's own header.
find_path(ABREAST_NCCL_INCLUDE nccl.h HINTS "${ABREAST_CUDA_ROOT}" ENV NCCL_HOME PATH_SUFFIXES include)
find_library(ABREAST_NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS "${ABREAST_CUDA_ROOT}" ENV NCCL_HOME PATH_SUFFIXES lib lib64)
if(MPI_FOUND AND ABREAST_NCCL_INCLUDE AND ABREAST_NCCL_LIBRARY)
  add_executable(halo_bench EXCLUDE_FROM_ALL halo.cu)
  target_link_libraries(halo_bench PRIVATE abreast::abreast MPI::MPI_CXX "${ABREAST_NCCL_LIBRARY}")
  target_include_directories(halo_bench SYSTEM PRIVATE "${ABREAST_NCCL_INCLUDE}")
  set_target_properties(halo_bench PROPERTIES UNITY_BUILD OFF)
  add_dependencies(benchmarks halo_bench)
endif()

# With lines, for `abreast profile` to name.
add_custom_target(cause_programs)
foreach(cause default_stream lazy_load page_migration queue_aliasing starved)
  add_executable(${cause} EXCLUDE_FROM_ALL causes/${cause}.cu)
  target_compile_options(${cause} PRIVATE -g)
  set_target_properties(${cause} PROPERTIES UNITY_BUILD OFF RUNTIME_OUTPUT_DIRECTORY causes)
  add_dependencies(cause_programs ${cause})
endforeach()

# With nothing of abreast in them, for `abreast run`.
add_custom_target(unchanged_programs)
foreach(program datasets long_kernels solver stencil stencil_per_thread)
  string(REPLACE _per_thread "" source ${program})
  add_executable(unchanged_${program} EXCLUDE_FROM_ALL unchanged/${source}.cu)
  set_target_properties(unchanged_${program} PROPERTIES UNITY_BUILD OFF OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY unchanged)
  add_dependencies(unchanged_programs unchanged_${program})
endforeach()
target_compile_options(unchanged_stencil_per_thread PRIVATE --default-stream=per-thread)
foreach(program datasets stencil)
  add_executable(rewritten_${program} EXCLUDE_FROM_ALL rewritten/${program}.cu)
  set_target_properties(rewritten_${program} PROPERTIES UNITY_BUILD OFF OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY rewritten)
  add_dependencies(unchanged_programs rewritten_${program})
endforeach()
add_dependencies(benchmarks unchanged_programs)

find_path(ABREAST_CUDASTF_INCLUDE cuda/experimental/stf.cuh
  HINTS "${ABREAST_CUDA_ROOT}" ENV CONDA_PREFIX PATH_SUFFIXES include/cccl include
  DOC "The folder with CCCL's cuda/experimental/stf.cuh, to time CUDASTF as well")
if(ABREAST_CUDASTF_INCLUDE)
  target_sources(gpu_bench PRIVATE cudastf.cu)
  target_compile_definitions(gpu_bench PRIVATE ABREAST_HAS_CUDASTF)
  set_source_files_properties(cudastf.cu PROPERTIES
    INCLUDE_DIRECTORIES "${ABREAST_CUDASTF_INCLUDE}" COMPILE_OPTIONS "--extended-lambda;--expt-relaxed-constexpr")
  target_link_libraries(gpu_bench PRIVATE cuda)
endif()
