# Builds and runs a user's project against the installed package, from a folder with a space in its name.
file(REMOVE_RECURSE "${scratch}")
file(COPY "${CMAKE_CURRENT_LIST_DIR}/consumer/" DESTINATION "${scratch}/my project")

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(build_and_expect answer)
  run("${CMAKE_COMMAND}" --build "${scratch}/build")
  execute_process(COMMAND "${scratch}/build/consumer" OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)
  if(NOT printed STREQUAL answer)
    message(FATAL_ERROR "The program printed \"${printed}\", not \"${answer}\".")
  endif()
endfunction()

run("${CMAKE_COMMAND}" --install "${build}" --prefix "${scratch}/prefix")
run("${CMAKE_COMMAND}" -S "${scratch}/my project" -B "${scratch}/build" "-DCMAKE_PREFIX_PATH=${scratch}/prefix")
build_and_expect("42 42 in 1 batch")
run("${scratch}/build/c_consumer")

# A change to a header that the kernels include is embedded anew.
file(WRITE "${scratch}/my project/kernels/detail/base.cuh" "#pragma once\nconstexpr int base = 50;\n")
build_and_expect("52 52 in 1 batch")
