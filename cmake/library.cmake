# The rooms as one shared library, and its package for find_package(abreast).
include(CMakePackageConfigHelpers)

list(TRANSFORM abreast_rooms PREPEND abreast_ OUTPUT_VARIABLE room_targets)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/empty.cpp" CONTENT "")
add_library(abreast SHARED "${PROJECT_BINARY_DIR}/generated/empty.cpp")
add_library(abreast::abreast ALIAS abreast)
foreach(room IN LISTS room_targets)
  target_link_options(abreast PRIVATE "LINKER:--whole-archive,$<TARGET_FILE:${room}>,--no-whole-archive")
endforeach()
target_link_libraries(abreast PRIVATE ${room_targets})
# Calls between rooms then skip the dynamic linker's tables. Boost's symbols are hidden from a user's own Boost.
target_link_options(abreast PRIVATE LINKER:-Bsymbolic-functions LINKER:--exclude-libs,libboost_context.a)
target_compile_features(abreast PUBLIC cxx_std_20)
target_include_directories(abreast PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
set_target_properties(abreast PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/abreast")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/abreastConfigVersion.cmake" COMPATIBILITY AnyNewerVersion)
install(TARGETS abreast EXPORT abreast)
install(EXPORT abreast NAMESPACE abreast:: FILE abreastTargets.cmake DESTINATION "${package_folder}")
install(DIRECTORY include/abreast TYPE INCLUDE)
install(FILES cmake/abreastConfig.cmake cmake/cuda_20.cmake cmake/embed_kernels.cmake cmake/write_kernels_header.cmake
  "${PROJECT_BINARY_DIR}/abreastConfigVersion.cmake" DESTINATION "${package_folder}")
install(FILES LICENSE TYPE DOC)
