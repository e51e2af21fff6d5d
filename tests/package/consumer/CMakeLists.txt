cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

find_package(abreast REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE abreast::abreast)
abreast_embed_kernels(consumer kernels/answer.cu OPTIONS -DEXTRA=2 --use_fast_math)

add_executable(c_consumer main.c)
target_link_libraries(c_consumer PRIVATE abreast::abreast)
