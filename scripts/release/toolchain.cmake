# Builds with the conda environment in ABREAST_TOOLCHAIN, against its glibc 2.28, and with no library of this system's.
set(prefix "$ENV{ABREAST_TOOLCHAIN}")
set(CMAKE_CXX_COMPILER "${prefix}/bin/x86_64-conda-linux-gnu-g++")
list(APPEND CMAKE_PREFIX_PATH "${prefix}")
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)

set(CMAKE_CXX_FLAGS_INIT "-pthread -include \"${CMAKE_CURRENT_LIST_DIR}/glibc_2_28.hpp\"")
# conda's own specs would write the environment's path into every library.
set(CMAKE_MODULE_LINKER_FLAGS_INIT "-specs=\"${prefix}/plain.specs\" \"${prefix}/thread_exit.o\"")

set(ABREAST_STATIC_LIBSTDCXX ON CACHE BOOL "")
set(ABREAST_USE_CUDA_TOOLKIT OFF CACHE BOOL "")
set(ABREAST_FETCH_DEPENDENCIES OFF CACHE BOOL "")
# conda-forge has no static Boost.Context.
set(Boost_USE_STATIC_LIBS OFF)
