cmake_minimum_required(VERSION 3.22)
project(abreast VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Make GPU work overlap, and see why when it doesn't")

option(ABREAST_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ABREAST_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/cuda_headers.cmake)
include(cmake/rooms.cmake)

foreach(room device loader compile cpu)
  add_subdirectory(src/${room})
endforeach()

if(ABREAST_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
