abreast_room(cov
  SOURCES covariance.cpp device_sums.cpp host_products.cpp host_sums.cpp launches.cpp moments.cpp products.cpp
          single_sums.cpp streaming.cpp
  USES device front loader)
abreast_embed_text(abreast_cov cov_arithmetic arithmetic.hpp)
abreast_embed_text(abreast_cov cov_fused fused.cu)
abreast_embed_text(abreast_cov cov_kernels kernels.cu)
abreast_embed_text(abreast_cov cov_single single.cu)

# Eigen picks its instructions when it is compiled, so x86-64 gets a second copy. Each has Eigen in a namespace of its
# own, and is always optimised, so that the linker cannot mix their functions.
set(builds plain)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND builds avx2)
endif()
foreach(build IN LISTS builds)
  add_library(abreast_eigen_${build} OBJECT eigen_products.cpp)
  target_include_directories(abreast_eigen_${build} PRIVATE "${PROJECT_BINARY_DIR}/rooms/cov")
  target_link_libraries(abreast_eigen_${build} PRIVATE Eigen3::Eigen abreast_warnings)
  target_compile_definitions(abreast_eigen_${build} PRIVATE ABREAST_EIGEN_BUILD=${build} Eigen=abreast_eigen_${build} NDEBUG)
  target_compile_options(abreast_eigen_${build} PRIVATE -O2 -fno-sanitize=all "$<$<STREQUAL:${build},avx2>:-mavx2;-mfma>")
  target_sources(abreast_cov PRIVATE $<TARGET_OBJECTS:abreast_eigen_${build}>)
endforeach()
