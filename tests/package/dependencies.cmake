# A library that the system lacks comes from its source, or the build stops with the command that installs it.
file(REMOVE_RECURSE "${scratch}")
set(configure "${CMAKE_COMMAND}" -S "${source}" -B "${scratch}" "-DABREAST_CUDA_ROOT=${cuda_root}" -DABREAST_USE_NVCC=OFF
  -DABREAST_FETCH_DEPENDENCIES=OFF -DCMAKE_DISABLE_FIND_PACKAGE_GTest=ON)

execute_process(COMMAND ${configure} RESULT_VARIABLE failed ERROR_VARIABLE printed OUTPUT_QUIET)
if(NOT failed OR NOT printed MATCHES "apt-get install libgmock-dev")
  message(FATAL_ERROR "Configuring without GoogleTest did not say how to install it:\n${printed}")
endif()

if(NOT EXISTS /usr/src/googletest/CMakeLists.txt)
  message("Skipped: /usr/src/googletest, from Debian's googletest package, is not here.")
  return()
endif()
execute_process(COMMAND ${configure} -DFETCHCONTENT_SOURCE_DIR_GOOGLETEST=/usr/src/googletest COMMAND_ERROR_IS_FATAL ANY)
if(NOT EXISTS "${scratch}/_deps/googletest-build/googlemock")
  message(FATAL_ERROR "GoogleTest's source was not used.")
endif()
