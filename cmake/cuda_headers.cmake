# Finds CUDA 13's headers, and makes the target abreast_cuda_headers. ABREAST_CUDA_ROOT is their toolkit, or a
# folder of NVIDIA's wheels, fetched here where there is no toolkit. Nothing of NVIDIA's is linked.
set(abreast_cuda_wheels
  nvidia-cuda-runtime==13.0.96 nvidia-cuda-nvrtc==13.0.88 nvidia-nvjitlink==13.0.88
  nvidia-cuda-cccl==13.0.85 nvidia-cuda-crt==13.0.88 nvidia-cuda-cupti==13.0.85 nvidia-nvtx==13.0.85)

option(ABREAST_USE_CUDA_TOOLKIT "Take CUDA's headers from a toolkit where there is one" ON)
set(ABREAST_CUDA_ROOT "" CACHE PATH "A folder with CUDA 13's include/ and lib/; found or fetched when empty")

function(abreast_has_cuda_13 root result)
  set(${result} FALSE PARENT_SCOPE)
  if(EXISTS "${root}/include/cuda.h" AND EXISTS "${root}/include/nvrtc.h" AND EXISTS "${root}/include/nvJitLink.h"
      AND EXISTS "${root}/include/nvtx3/nvToolsExt.h"
      AND (EXISTS "${root}/include/cupti_activity.h" OR EXISTS "${root}/extras/CUPTI/include/cupti_activity.h"))
    file(STRINGS "${root}/include/cuda.h" version REGEX "^#define CUDA_VERSION 13[0-9][0-9][0-9]")
    if(version)
      set(${result} TRUE PARENT_SCOPE)
    endif()
  endif()
endfunction()

function(abreast_find_cuda_root)
  set(wheels "${PROJECT_BINARY_DIR}/_deps/cuda-wheels")
  set(candidates "${wheels}/nvidia/cu13")
  if(ABREAST_USE_CUDA_TOOLKIT)
    list(PREPEND candidates ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
  endif()
  foreach(root IN LISTS candidates)
    abreast_has_cuda_13("${root}" usable)
    if(usable)
      set(ABREAST_CUDA_ROOT "${root}" CACHE PATH "" FORCE)
      return()
    endif()
  endforeach()

  message(STATUS "No CUDA 13 toolkit: fetching NVIDIA's wheels")
  find_package(Python QUIET COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m pip install --quiet --no-deps --upgrade --target "${wheels}" ${abreast_cuda_wheels}
    RESULT_VARIABLE failed)
  if(failed)
    list(JOIN abreast_cuda_wheels " " names)
    message(FATAL_ERROR "CUDA 13's headers are missing, and pip could not fetch them. Install a CUDA 13 toolkit, or run\n"
      "  python3 -m pip install --no-deps --target ${wheels} ${names}")
  endif()
  set(ABREAST_CUDA_ROOT "${wheels}/nvidia/cu13" CACHE PATH "" FORCE)
endfunction()

if(NOT ABREAST_CUDA_ROOT)
  abreast_find_cuda_root()
endif()
abreast_has_cuda_13("${ABREAST_CUDA_ROOT}" abreast_cuda_usable)
if(NOT abreast_cuda_usable)
  message(FATAL_ERROR "${ABREAST_CUDA_ROOT} lacks CUDA 13's cuda.h, nvrtc.h, nvJitLink.h, or CUPTI's or NVTX's headers. "
    "Configure with -DABREAST_CUDA_ROOT= to have them found or fetched.")
endif()
message(STATUS "CUDA headers: ${ABREAST_CUDA_ROOT}")

add_library(abreast_cuda_headers INTERFACE)
target_include_directories(abreast_cuda_headers SYSTEM INTERFACE "${ABREAST_CUDA_ROOT}/include"
  "${ABREAST_CUDA_ROOT}/extras/CUPTI/include")
