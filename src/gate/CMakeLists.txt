abreast_room(gate
  SOURCES
    assembler_process.cpp chains.cpp downloads.cpp estimate.cpp footprint.cpp gate.cpp held_calls.cpp issuer.cpp known.cpp loaded_code.cpp
    rearrangements.cpp site.cpp studies.cpp thread_streams.cpp trials.cpp window_graph.cpp
  USES calls compile cuda loader program ptx replay system
  LIBRARIES abreast_boost Threads::Threads)

# Its stubs are written for x86-64. Elsewhere `abreast run` runs the program as it is, and says so.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  return()
endif()

# Every name under which cuda.h lets a program link one of the driver's functions.
file(READ "${ABREAST_CUDA_ROOT}/include/cuda.h" header)
string(REGEX MATCHALL "CUDAAPI[ \n]+cu[A-Z][A-Za-z0-9_]*|#define +cu[A-Za-z0-9_]+ +cu[A-Z][A-Za-z0-9_]*|__CUDA_API_PT(SZ|DS)\\(cu[A-Za-z0-9_]+"
  found "${header}")
set(names cuProfilerInitialize cuProfilerStart cuProfilerStop)
foreach(each IN LISTS found)
  string(REGEX MATCH "cu[A-Za-z0-9_]+$" name "${each}")
  list(APPEND names ${name})
  if(each MATCHES "^__CUDA_API_(PT..)")
    string(TOLOWER "${CMAKE_MATCH_1}" suffix)
    list(APPEND names ${name}_${suffix})
  endif()
endforeach()
list(REMOVE_DUPLICATES names)
list(SORT names)
list(JOIN names ") X(" names)
file(CONFIGURE OUTPUT generated/driver_names.hpp CONTENT "#pragma once\n#define ABREAST_DRIVER_NAMES(X) X(@names@)\n" @ONLY)

# It is loaded into every process of the program, whose own libraries must not meet ours. So it needs none but C's.
add_library(abreast_preloaded MODULE preloaded/interface.cpp
  preloaded/handlers.cpp preloaded/process.cpp preloaded/routes.cpp preloaded/stubs.cpp preloaded/unseen_calls.cpp)
target_include_directories(abreast_preloaded SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
foreach(name lz4 zstd)
  find_library(ABREAST_static_${name} NAMES lib${name}.a ${name})
endforeach()
target_link_libraries(abreast_preloaded PRIVATE abreast_gate abreast_warnings ${CMAKE_DL_LIBS})
target_link_options(abreast_preloaded PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preloaded/exports.map"
  # Asked for by name, so that they are taken before the shared ones come.
  LINKER:-u,LZ4_decompress_safe,-u,ZSTD_decompress ${ABREAST_static_lz4} ${ABREAST_static_zstd}
  LINKER:-z,nodelete LINKER:--gc-sections LINKER:--as-needed $<$<BOOL:${abreast_has_static_libstdcxx}>:-static-libstdc++ -static-libgcc>)
# cuda.h would rename the stubs.
set_target_properties(abreast_preloaded PROPERTIES OUTPUT_NAME abreast_gate UNITY_BUILD OFF
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/abreast")
install(TARGETS abreast_preloaded LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/abreast")
