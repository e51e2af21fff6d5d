#pragma once

#include <memory>
#include <span>
#include <string>

#include "abreast/source.hpp"
#include "cuda/rewriter.hpp"

namespace abreast::detail::cuda {

std::unique_ptr<Module> load_module(const Context& context, const Rewriter& rewriter, const Source& source,
                                    std::span<const std::string> instantiations, const DiskCache& cache);

}  // namespace abreast::detail::cuda
