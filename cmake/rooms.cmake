add_library(abreast_warnings INTERFACE)
target_compile_options(abreast_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
  # GCC does not see that a small_vector's inline storage runs past its first member.
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-stringop-overflow;-Wno-stringop-overread;-Wno-array-bounds>"
  # GCC 12 finds overlapping copies in "text" + std::string (its bug 105329).
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${ABREAST_WARNINGS_AS_ERRORS}>>:-Werror>")

# abreast_may_include(<name> <folder> <room>...)
#
# Makes a test that the folder's files include their own headers and those rooms', and no other room's.
function(abreast_may_include name folder)
  if(ABREAST_BUILD_TESTS)
    add_test(NAME includes_of_${name} COMMAND "${CMAKE_COMMAND}" "-Dfolder=${folder}" "-Dallowed=${name};${ARGN}"
      -P "${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake")
  endif()
endfunction()

# abreast_room(<name> [SOURCES <file>...] [USES <room>...] [HIDES <room>...] [LIBRARIES <target>...])
#
# Makes the target abreast_<name>, which may include the rooms in USES and HIDES. A room's headers are reached
# through a folder that holds a link to that room alone, so whoever uses this one cannot reach those that it hides,
# even through one of its headers.
function(abreast_room name)
  cmake_parse_arguments(PARSE_ARGV 1 room "" "" "SOURCES;USES;HIDES;LIBRARIES")
  abreast_may_include(${name} "${CMAKE_CURRENT_SOURCE_DIR}" ${room_USES} ${room_HIDES})
  set(door "${PROJECT_BINARY_DIR}/rooms/${name}")
  file(MAKE_DIRECTORY "${door}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${door}/${name}" SYMBOLIC)
  list(TRANSFORM room_USES PREPEND abreast_)
  list(TRANSFORM room_HIDES PREPEND abreast_)

  if(room_SOURCES)
    add_library(abreast_${name} STATIC ${room_SOURCES})
    target_link_libraries(abreast_${name} PRIVATE ${room_HIDES} abreast_warnings)
    target_compile_options(abreast_${name} PRIVATE -fno-semantic-interposition)
    set(reach PUBLIC)
  else()
    add_library(abreast_${name} INTERFACE)
    set(reach INTERFACE)
  endif()
  target_include_directories(abreast_${name} ${reach} "${door}" "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(abreast_${name} ${reach} ${room_USES} ${room_LIBRARIES} fmt::fmt-header-only)
endfunction()

# abreast_embed_text(<target> <variable> <file>)
#
# Gives <target> the header "generated/<variable>.hpp", with the file's text as abreast::detail::<variable>.
function(abreast_embed_text target variable file)
  get_filename_component(file "${file}" ABSOLUTE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(READ "${file}" text)
  file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/generated/${variable}.hpp" @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace abreast::detail {
inline constexpr std::string_view @variable@ = R"abreast_text(@text@)abreast_text";
}
]])
  target_include_directories(${target} SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
endfunction()
