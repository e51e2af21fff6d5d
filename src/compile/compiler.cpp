#include "compile/compiler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <set>

#include "compile/assembler.hpp"
#include "compile/batch_rewrite.hpp"
#include "compile/batch_rules.hpp"
#include "compile/fusion_rewrite.hpp"
#include "compile/fusion_rules.hpp"
#include "compile/options.hpp"
#include "compile/ptx_versions.hpp"
#include "compile/signatures.hpp"
#include "compile/source_compiler.hpp"
#include "compile/type_names.hpp"
#include "ptx/effects.hpp"
#include "system/text_decoder.hpp"

namespace abreast::detail {
namespace {

void clean(std::string& text, const std::string& file_name) {
  text = source_text(text);
  if (text.find('\0') != std::string::npos) {
    throw CompileError(file_name +
                       " holds a zero byte, so it is not CUDA C++ or PTX in UTF-8. Save it as UTF-8.");
  }
}

Source cleaned_copy(Source source) {
  clean(source.text, source.file_name);
  for (Header& header : source.headers) clean(header.text, header.name);
  return source;
}

std::string image_from_ptx(const CompiledModule& module, const std::string& file_name, Target target,
                           const DiskCache& cache) {
  const ptx::Version version = ptx::version_of(module.ptx);
  const ptx::Version newest = ptx::newest_for_driver(target.driver_version);
  const bool driver_reads_it = target.driver_version == 0 || version <= newest;
  Assembly assembly = driver_reads_it ? assemble(module.ptx, file_name, module.link_options, target, cache)
                                      : assemble_with_fewer_registers(module.ptx, file_name,
                                                                      module.link_options, target, cache);
  if (assembly.outcome == Assembly::Outcome::rejected) {
    throw CompileError(
        fmt::format("{} does not assemble for sm_{}:\n{}", file_name, target.architecture, assembly.log));
  }
  if (assembly.outcome == Assembly::Outcome::assembled) return std::move(assembly.cubin);
  if (driver_reads_it) return module.ptx;
  throw CompileError(
      fmt::format("{} is PTX {}.{}, and this driver reads only up to {}.{}. Update the driver, or let "
                  "nvJitLink assemble it. {}",
                  file_name, version.major, version.minor, newest.major, newest.minor, assembly.log));
}

struct Parsed {
  explicit Parsed(std::string own) : text(std::move(own)), module(text) {}

  std::string text;
  ptx::Module module;
};

// A file's kernels are loaded one by one. Only the last file is kept, since it takes ten times its size.
std::shared_ptr<const ptx::Module> parse(const std::string& text) {
  static std::mutex& mutex = *new std::mutex;
  static auto& last = *new std::shared_ptr<const Parsed>;
  const std::lock_guard lock(mutex);
  if (!last || last->text != text) last = std::make_shared<const Parsed>(text);
  return {last, &last->module};
}

void describe(const ptx::Module& parsed, CompiledModule& module) {
  std::set<const ptx::Variable*> reached;
  for (const ptx::Function& function : parsed.functions) {
    if (!function.is_kernel || function.body.empty()) continue;
    const ptx::Reach reach = ptx::reach_of(parsed, function);
    KernelDescription& kernel = module.kernels.emplace_back();
    kernel.symbol = function.name->text;
    kernel.name = split_function(ptx::source_name(kernel.symbol)).name;
    kernel.signature = signature_of(function);
    kernel.synchronises_grid = ptx::synchronises_grid(reach);
    for (const ptx::Variable* variable : reach.variables) {
      if (!ptx::holds_state(*variable)) continue;
      kernel.variables.push_back(variable->name);
      reached.insert(variable);
    }
  }
  for (const ptx::Variable& variable : parsed.variables) {
    if (parsed.variable(variable.name) != &variable) continue;
    if (reached.contains(&variable) || (!ptx::is_from_library(variable) && ptx::holds_state(variable))) {
      module.variables.push_back(
          {variable.name, ptx::source_name(variable.name), variable.space == ".const"});
    }
  }
}

void name_instantiation(CompiledModule& module, const std::string& expression, const std::string& symbol,
                        const std::string& file_name) {
  const auto kernel = std::ranges::find(module.kernels, symbol, &KernelDescription::symbol);
  if (kernel == module.kernels.end()) {
    throw CompileError(
        fmt::format("{} is not a kernel of {}. Name a __global__ function.", expression, file_name));
  }
  if (kernel->expression.empty() || kernel->expression == expression) {
    kernel->expression = expression;
  } else {  // a second spelling of one kernel
    KernelDescription again = *kernel;
    again.expression = expression;
    module.kernels.push_back(std::move(again));
  }
}

// PTX has no templates left, so an instantiation can only be one that it holds.
std::string symbol_in_ptx(const CompiledModule& module, const std::string& expression) {
  const auto squeezed = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  for (const KernelDescription& kernel : module.kernels) {
    if (kernel.symbol == expression || squeezed(kernel.name) == squeezed(expression)) return kernel.symbol;
  }
  return {};
}

CompiledModule from_ptx(const Source& source, const Options& options,
                        std::span<const std::string> instantiations, Target target, const DiskCache& cache) {
  CompiledModule module;
  module.ptx = source.text;
  module.link_options = options.link;
  module.image = image_from_ptx(module, source.file_name, target, cache);
  describe(*parse(module.ptx), module);
  for (const std::string& expression : instantiations) {
    name_instantiation(module, expression, symbol_in_ptx(module, expression), source.file_name);
  }
  return module;
}

CompiledModule from_cuda(const Source& source, const Options& options,
                         std::span<const std::string> instantiations, Target target, const DiskCache& cache) {
  const SourceCompiler compiler(source, options, target, cache);
  NvrtcOutput output = compiler.compile(instantiations);
  CompiledModule module;
  module.ptx = std::move(output.ptx);
  module.link_options = options.link;
  // NVRTC assembles a whole program, as nvcc does. nvJitLink assembles each function apart, which costs
  // registers in every kernel that makes a call, and a float division is one.
  const bool loads_as_it_is = !output.cubin.empty() && !options.relocatable;
  module.image =
      loads_as_it_is ? std::move(output.cubin) : image_from_ptx(module, source.file_name, target, cache);

  const auto kept = parse(module.ptx);
  const ptx::Module& parsed = *kept;
  describe(parsed, module);
  for (std::size_t index = 0; index < instantiations.size(); ++index) {
    name_instantiation(module, instantiations[index], output.symbols.at(index), source.file_name);
  }
  complete_signatures(module.kernels, parsed, compiler);
  return module;
}

}  // namespace

std::string source_text(std::string_view bytes) {
  std::string text;
  TextDecoder().append(bytes, text);
  while (text.ends_with('\0')) text.pop_back();  // PTX from NVRTC or NVVM often keeps its terminator
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at];
  }
  text.resize(kept);
  return text;
}

bool is_ptx(std::string_view text) { return ptx::contains(ptx::tokenise(text, 1), ".version"); }

CompiledModule compile_module(const Source& source, std::span<const std::string> instantiations,
                              Target target, const DiskCache& cache) {
  const Source cleaned = cleaned_copy(source);
  const Options options = read_options(source.options);
  return (is_ptx(cleaned.text) ? from_ptx : from_cuda)(cleaned, options, instantiations, target, cache);
}

CompiledModule read_ptx(std::string text, std::string_view assembler_options) {
  CompiledModule module;
  module.ptx = std::move(text);
  module.link_options = read_assembler_options(assembler_options);
  describe(*parse(module.ptx), module);
  return module;
}

Element variable_type(const Source& source, const std::string& name, Target target, const DiskCache& cache) {
  const Source cleaned = cleaned_copy(source);
  if (is_ptx(cleaned.text)) return {};
  const Options options = read_options(source.options);
  const std::string expression = fmt::format("__abreast_variable<decltype({})>", name);
  const auto symbols =
      SourceCompiler(cleaned, options, target, cache)
          .probe("template <class __t> __global__ void __abreast_variable(__t*) {}", {&expression, 1});
  if (!symbols) return {};
  const auto types = split_function(ptx::source_name(symbols->front())).parameter_types;
  return types.size() == 1 ? describe_parameter(types.front(), sizeof(void*)).element : Element{};
}

void add_effects(const CompiledModule& module, KernelDescription& kernel) {
  const auto kept = parse(module.ptx);
  const ptx::Module& parsed = *kept;
  kernel.effects = ptx::effects_of(parsed, ptx::reach_of(parsed, *parsed.function(kernel.symbol)));
  if (!kernel.effects) return;
  for (const WordEffect& word : kernel.effects->words) {
    Parameter& parameter = kernel.signature.parameters[word.parameter];
    parameter.use = std::max(parameter.use, word.use);
    parameter.is_address = parameter.is_address || word.is_address;
  }
  // A program may pass an array that the kernel also reaches in another way, in order to declare it.
  const auto hides_a_write = [](const Parameter& each) {
    return !each.takes_memory() && each.is_address && each.use > Use::read;
  };
  const bool sees_all_writes = !kernel.effects->is_partial && kernel.effects->elsewhere <= Use::read &&
                               std::ranges::none_of(kernel.signature.parameters, hides_a_write);
  for (Parameter& parameter : kernel.signature.parameters) {
    if (parameter.use == Use::read && !sees_all_writes) parameter.use = Use::none;
    if (parameter.kind == Parameter::Kind::structure && !kernel.effects->is_partial)
      parameter.hides_pointers = parameter.is_address;
  }
}

ptx::Conduct conduct_of(const CompiledModule& module, std::string_view symbol) {
  const auto parsed = parse(module.ptx);
  ptx::Conduct conduct = ptx::conduct_of(ptx::reach_of(*parsed, *parsed->function(symbol)));
  if (std::ranges::count(module.link_options, "-Xptxas=--fmad=false") != 0)
    conduct.leaves_rounding_open = false;
  return conduct;
}

std::variant<BatchedKernel, Unbatchable> compile_batched(const CompiledModule& module,
                                                         std::string_view symbol, Target target,
                                                         const DiskCache& cache) try {
  const auto kept = parse(module.ptx);
  const ptx::Module& parsed = *kept;
  const ptx::Function* kernel = parsed.function(symbol);
  if (!kernel || !kernel->is_kernel || kernel->body.empty()) return Unbatchable{"has no PTX"};
  const ptx::Reach reach = ptx::reach_of(parsed, *kernel);
  if (auto obstacle = ptx::obstacle_to_batching(parsed, reach)) return Unbatchable{*std::move(obstacle)};

  const BatchLayout layout = ptx::layout_for(*kernel);
  if (layout.capacity < 2) {
    return Unbatchable{
        fmt::format("has {} bytes of arguments, and two such launches do not fit in a table of {}",
                    layout.grid_offset, layout.table_size)};
  }
  Assembly assembly = assemble(ptx::rewrite_for_batching(parsed, reach, layout), "twin.ptx",
                               module.link_options, target, cache);
  if (assembly.outcome != Assembly::Outcome::assembled) {
    return Unbatchable{"has a twin that did not assemble: " +
                       assembly.log.substr(0, assembly.log.find('\n'))};
  }
  Fusability fusability = ptx::fusability_of(reach);
  std::ranges::copy_if(module.link_options, std::back_inserter(fusability.assembler_options),
                       [](const std::string& option) { return option.starts_with("-Xptxas"); });
  return BatchedKernel{std::move(assembly.cubin), std::string(symbol), layout, std::move(fusability)};
} catch (const Error& error) {
  // The kernel itself still runs.
  return Unbatchable{fmt::format("could not be rewritten: {}", error.what())};
}

std::string compile_fused(const Fusion& fusion, std::span<const CompiledModule* const> modules, Target target,
                          const DiskCache& cache) {
  std::vector<std::string_view> texts;
  for (const CompiledModule* module : modules) texts.push_back(module->ptx);
  Assembly assembly = assemble_with_fewer_registers(
      ptx::rewrite_for_fusion(fusion, texts), "fused.ptx",
      fusion.stages().front().kernel->fusability.assembler_options, target, cache);
  if (assembly.outcome != Assembly::Outcome::assembled)
    throw CompileError(assembly.log.substr(0, assembly.log.find('\n')));
  return std::move(assembly.cubin);
}

}  // namespace abreast::detail
