find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3.1 CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "${Python_EXECUTABLE} has no nanobind 3.1 or later. Install it with\n  ${Python_EXECUTABLE} -m pip install nanobind")
endif()

set(sources argument array blocks call cov device dtype effects errors explain guards halo interpreter kernel launcher library_streams module
  mpi_transport numba param parts profile replay scopes tasks transfers)
list(TRANSFORM sources REPLACE ".+" "bindings/\\0.cpp")
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_core PRIVATE .)
target_compile_definitions(_core PRIVATE "ABREAST_VERSION=\"${PROJECT_VERSION}\"")
target_link_libraries(_core PRIVATE abreast_cli abreast_cov abreast_cuda abreast_front abreast_halo abreast_watch abreast_warnings)
abreast_may_include(bindings "${CMAKE_CURRENT_SOURCE_DIR}/bindings" cli cov cuda front loader watch)
# The runtime is linked in and hidden, so the wheel needs no library of ours, and clashes with none.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(_core abreast_injected)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

if(SKBUILD)
  install(TARGETS _core abreast_injected LIBRARY DESTINATION abreast COMPONENT python)
  return()
endif()

# With this folder of the build on PYTHONPATH, the package runs from the source tree.
set(package "${CMAKE_CURRENT_BINARY_DIR}/abreast")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(CREATE_LINK "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/abreast/libabreast_recorder.so" "${package}/libabreast_recorder.so" SYMBOLIC)
file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/abreast" abreast/*.py abreast/*.pyi abreast/py.typed)
foreach(file IN LISTS files)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/abreast/${file}" "${package}/${file}" SYMBOLIC)
endforeach()
