abreast_room(recorder
  SOURCES activities.cpp api_calls.cpp argument_log.cpp call_sites.cpp cupti_clock.cpp loaded_library.cpp native_stack.cpp
    python_frames.cpp session.cpp spool_writer.cpp users_line.cpp
  USES loader spool system
  LIBRARIES Threads::Threads)

# The library that the CUDA driver and NVTX load into other programs. It exports only their two entry points.
add_library(abreast_injected MODULE injected/hooks.cpp injected/injection.cpp injected/last_words.cpp injected/nvtx.cpp)
target_link_libraries(abreast_injected PRIVATE abreast_recorder abreast_warnings)
target_link_options(abreast_injected PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/injected/exports.map" LINKER:-z,nodelete)
set_target_properties(abreast_injected PROPERTIES OUTPUT_NAME abreast_recorder)
# Those programs may bring an older libstdc++, as conda's and Julia's do.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ abreast_has_static_libstdcxx)
if(abreast_has_static_libstdcxx)
  target_link_options(abreast_injected PRIVATE -static-libstdc++)
endif()

# The command and the Python package find it by their own places.
set_target_properties(abreast_injected PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/abreast")
install(TARGETS abreast_injected LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/abreast")
