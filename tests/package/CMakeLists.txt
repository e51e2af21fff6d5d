# Each public header compiles alone, and without CUDA's. halo.hpp, which needs MPI's, comes first in its own test.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/include/abreast/*.h*")
list(REMOVE_ITEM headers abreast/nvcc.hpp abreast/halo.hpp)
list(TRANSFORM headers PREPEND "${PROJECT_SOURCE_DIR}/include/")
abreast_add_test(public_headers COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only "-I${PROJECT_SOURCE_DIR}/include" ${headers})

foreach(script installed dependencies)
  abreast_add_test(package_${script} COMMAND "${CMAKE_COMMAND}"
    "-Dsource=${PROJECT_SOURCE_DIR}" "-Dbuild=${PROJECT_BINARY_DIR}" "-Dscratch=${CMAKE_CURRENT_BINARY_DIR}/${script}"
    "-Dcuda_root=${ABREAST_CUDA_ROOT}" -P "${CMAKE_CURRENT_SOURCE_DIR}/${script}.cmake")
endforeach()
set_tests_properties(package_dependencies PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped: ")

abreast_add_test(a_wrong_include_is_found COMMAND "${CMAKE_COMMAND}" "-Dfolder=${PROJECT_SOURCE_DIR}/src/front"
  -Dallowed=front -P "${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake")
set_tests_properties(a_wrong_include_is_found PROPERTIES PASS_REGULAR_EXPRESSION "may[ \n]+not[ \n]+include[ \n]+engine/")
