cmake_policy(VERSION 3.22)

# abreast_embed_kernels(<target> <file.cu> [NAME <name>] [PTX] [OPTIONS <option>...])
#
# Gives <target> the header "embedded/<name>.hpp", where embedded::<name>() is the file as an abreast::Source.
# <name> defaults to the file's name without its ending.
#
# The source is embedded, with the headers that it includes in quotes, and is compiled when the program runs: it
# needs no nvcc, and works on the CPU device. With PTX, nvcc compiles the file now instead, with the target's
# include folders and definitions: then it may hold host code, and must instantiate its template kernels.
function(abreast_embed_kernels target file)
  cmake_parse_arguments(PARSE_ARGV 2 embed "PTX" "NAME" "OPTIONS")
  if(embed_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "abreast_embed_kernels takes one file, then NAME, PTX and OPTIONS. It was also given: ${embed_UNPARSED_ARGUMENTS}")
  endif()
  get_filename_component(file "${file}" ABSOLUTE)
  if(NOT embed_NAME)
    get_filename_component(embed_NAME "${file}" NAME_WE)
  endif()
  string(MAKE_C_IDENTIFIER "${embed_NAME}" name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/generated/${target}")
  set(header "${folder}/embedded/${name}.hpp")
  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  file(MAKE_DIRECTORY "${folder}/embedded")

  if(embed_PTX)
    find_program(ABREAST_NVCC NAMES ${CMAKE_CUDA_COMPILER} nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
    if(NOT ABREAST_NVCC)
      message(FATAL_ERROR "abreast_embed_kernels(... PTX) needs nvcc. Install a CUDA toolkit, or leave PTX out.")
    endif()
    set(ptx "${folder}/${name}.ptx")
    set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
    add_custom_command(OUTPUT "${ptx}"
      COMMAND "${ABREAST_NVCC}" -ptx -std=c++20 ${embed_OPTIONS} "-I$<JOIN:${includes},;-I>"
        "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>" -MD -MF "${ptx}.d" "${file}" -o "${ptx}"
      DEPENDS "${file}" DEPFILE "${ptx}.d" COMMAND_EXPAND_LISTS VERBATIM)
    set(file "${ptx}")
    set(embed_OPTIONS "")
  endif()

  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write_kernels_header.cmake")
  add_custom_command(OUTPUT "${header}"
    COMMAND "${CMAKE_COMMAND}" "-Dfile=${file}" "-Dname=${name}" "-Dheader=${header}" "-Doptions=${embed_OPTIONS}"
      "-Dfolders=${includes}" -P "${script}"
    DEPENDS "${file}" "${script}" DEPFILE "${header}.d" VERBATIM)
  # A target of its own, so that it works for a <target> from another folder.
  add_custom_target(${target}_embeds_${name} DEPENDS "${header}")
  add_dependencies(${target} ${target}_embeds_${name})
  if(TARGET embedded_kernels)
    add_dependencies(embedded_kernels ${target}_embeds_${name})
  endif()
  target_include_directories(${target} SYSTEM PRIVATE "${folder}")
endfunction()
