abreast_room(compile
  SOURCES
    assembler.cpp batch_rewrite.cpp batch_rules.cpp compiler.cpp disk_cache.cpp fusion_rewrite.cpp fusion_rules.cpp
    included_files.cpp options.cpp ptx_versions.cpp signatures.cpp source_compiler.cpp standard_headers.cpp
    type_names.cpp variable_links.cpp
  USES device loader program ptx system
  LIBRARIES abreast_boost)
abreast_embed_text(abreast_compile standard_headers_text standard_headers.cuh)
