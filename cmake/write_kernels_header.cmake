# Run at build time by abreast_embed_kernels, with: file, name, header, options, folders.
cmake_minimum_required(VERSION 3.22)

function(as_literal text result)
  string(FIND "${text}" ")abreast_text\"" clash)
  if(NOT clash EQUAL -1)
    message(FATAL_ERROR "${file} cannot be embedded, as it holds )abreast_text\". Rename that raw string's delimiter.")
  endif()
  set(${result} "R\"abreast_text(${text})abreast_text\"" PARENT_SCOPE)
endfunction()

set(pending "${file}")
set(paths "${file}")
set(spellings "")
set(headers "")
while(pending)
  list(POP_FRONT pending current)
  get_filename_component(beside "${current}" DIRECTORY)
  file(READ "${current}" text)
  string(REGEX MATCHALL "#[ \t]*include[ \t]*\"[^\"\n]+\"" lines "${text}")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE ".*\"(.+)\"" "\\1" spelling "${line}")
    # One that is found nowhere may be CUDA's own, or sit in a comment. The compiler will say if not.
    unset(found)
    foreach(folder IN LISTS beside folders)
      if(NOT found AND EXISTS "${folder}/${spelling}" AND NOT EXISTS "${folder}/cuda_runtime.h")
        get_filename_component(found "${folder}/${spelling}" REALPATH)
      endif()
    endforeach()
    if(NOT found)
      continue()
    elseif(spelling IN_LIST spellings)
      if(NOT found STREQUAL "${path_of_${spelling}}")
        message(FATAL_ERROR "\"${spelling}\" names both ${found} and ${path_of_${spelling}}. Spell one of them with its folder.")
      endif()
      continue()
    endif()
    list(APPEND spellings "${spelling}")
    set("path_of_${spelling}" "${found}")

    # A second spelling leads to the first, or #pragma once would not know them for one file.
    string(MD5 key "${found}")
    if(DEFINED spelling_of_${key})
      set(included "#include \"${spelling_of_${key}}\"\n")
    else()
      set(spelling_of_${key} "${spelling}")
      file(READ "${found}" included)
      list(APPEND pending "${found}")
      list(APPEND paths "${found}")
    endif()
    as_literal("${included}" literal)
    string(APPEND headers "{\"${spelling}\", ${literal}},\n")
  endforeach()
endwhile()

set(option_literals "")
foreach(option IN LISTS options)
  as_literal("${option}" literal)
  string(APPEND option_literals "${literal}, ")
endforeach()

file(READ "${file}" text)
as_literal("${text}" literal)
get_filename_component(file_name "${file}" NAME)
file(WRITE "${header}" "#pragma once
#include <abreast/source.hpp>
namespace embedded {
inline abreast::Source ${name}() {
  return {${literal},\n\"${file_name}\",\n{${option_literals}},\n{${headers}}};
}
}
")

list(TRANSFORM paths REPLACE " " "\\\\ ")
list(JOIN paths " " paths)
string(REPLACE " " "\\ " escaped_header "${header}")
file(WRITE "${header}.d" "${escaped_header}: ${paths}\n")
