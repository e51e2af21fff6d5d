#pragma once

#include <string_view>

#include "abreast/source.hpp"
#include "cpu/tokens.hpp"

// Each throws a CompileError that names what the CPU device lacks, if it finds any such thing.
namespace abreast::detail::cpu {

void refuse_ptx(std::string_view file_name, std::string_view text);

/// CUDA's libraries, unless the source brings its own header of that name.
void refuse_headers(const Source& source, const Tokens& tokens);

/// Inline PTX, `<<<>>>` and qualifiers.
void refuse_syntax(const Tokens& tokens);

/// CUDA's functions and types, among the names that a failed compile's log calls undeclared. Going by the log
/// leaves the user free to define such a name.
void refuse_undeclared(std::string_view log);

}  // namespace abreast::detail::cpu
