set(translation declarations.cpp lane_sharing.cpp outline.cpp pace.cpp refusals.cpp shared_object.cpp tokens.cpp translator.cpp)

abreast_room(cpu
  SOURCES
    ${translation}
    block_runner.cpp cpu_device.cpp lanes.cpp fibre.cpp host_calls.cpp host_compiler.cpp host_module.cpp
    lane_position.cpp lockstep.cpp stacks.cpp stored_step.cpp
  USES system program device compile loader
  LIBRARIES Boost::context Threads::Threads)

set(prelude module_abi.hpp)
abreast_embed_text(abreast_cpu prelude_abi module_abi.hpp)
foreach(part language vector_types threads maths math_macros intrinsics atomics exports step_hooks)
  abreast_embed_text(abreast_cpu prelude_${part} prelude/${part}.cuh)
  list(APPEND prelude prelude/${part}.cuh)
endforeach()

# A cached kernel depends on the code that translated it, so a digest of that code is part of its key.
set(digest "")
foreach(file IN LISTS translation prelude)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(SHA256 "${CMAKE_CURRENT_SOURCE_DIR}/${file}" file_digest)
  string(SHA256 digest "${digest}${file_digest}")
endforeach()
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/translation_digest.txt" CONTENT "${digest}")
abreast_embed_text(abreast_cpu translation_digest "${CMAKE_CURRENT_BINARY_DIR}/translation_digest.txt")
