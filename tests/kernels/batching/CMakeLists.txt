add_library(batching_corpus STATIC corpus.cpp)
target_include_directories(batching_corpus PUBLIC "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(batching_corpus PRIVATE abreast_warnings)

file(GLOB sources CONFIGURE_DEPENDS *.cu *.ptx)
foreach(source IN LISTS sources)
  get_filename_component(stem "${source}" NAME_WE)
  abreast_embed_text(batching_corpus corpus_${stem} "${source}")
endforeach()
