#include "kernels/batching/corpus.hpp"

#include <map>

#include "generated/corpus_arguments.hpp"
#include "generated/corpus_block_memory.hpp"
#include "generated/corpus_calls.hpp"
#include "generated/corpus_chains.hpp"
#include "generated/corpus_cub.hpp"
#include "generated/corpus_fallbacks.hpp"
#include "generated/corpus_groups.hpp"
#include "generated/corpus_indices.hpp"
#include "generated/corpus_terse.hpp"
#include "generated/corpus_variables.hpp"

namespace abreast::corpus {

std::string_view source_text(std::string_view file) {
  static const std::map<std::string_view, std::string_view> texts{
      {"arguments.cu", detail::corpus_arguments}, {"block_memory.cu", detail::corpus_block_memory},
      {"calls.cu", detail::corpus_calls},         {"cub.cu", detail::corpus_cub},
      {"fallbacks.cu", detail::corpus_fallbacks}, {"groups.cu", detail::corpus_groups},
      {"indices.cu", detail::corpus_indices},     {"terse.ptx", detail::corpus_terse},
      {"chains.cu", detail::corpus_chains},       {"variables.cu", detail::corpus_variables},
  };
  return texts.at(file);
}

}  // namespace abreast::corpus
