#include "cuda/modules.hpp"

#include <vector>

namespace abreast::detail::cuda {
namespace {

class CompiledKernels final : public Module {
 public:
  CompiledKernels(const Context& context, const Rewriter& rewriter, const Source& source,
                  std::span<const std::string> instantiations, const DiskCache& cache)
      : context_(context),
        rewriter_(rewriter),
        cache_(cache),
        source_(source),
        code_(std::make_shared<CompiledModule>(
            compile_module(source, instantiations, target_of(context), cache))) {
    if (code_->kernels.empty()) return;
    const Context::Current current(context);
    module_ = load_image(context, code_->image);
    for (const VariableDescription& each : code_->variables)
      variables_.push_back(variable_in(context, module_.get(), each));
  }

  ~CompiledKernels() override { Rewriter::wait_for_compilers(); }

  std::span<const KernelDescription> kernels() const override { return code_->kernels; }
  std::span<const Variable> variables() const override { return variables_; }

  Element type_of(const std::string& name) const override {
    return variable_type(source_, name, target_of(context_), cache_);
  }

  DeviceKernel& load(std::size_t index, bool for_batching) override {
    const Context::Current current(context_);
    auto kernel = std::make_unique<CudaKernel>();
    kernel->code = code_;
    kernel->description = code_->kernels[index];
    add_effects(*code_, kernel->description);
    set_function(*kernel, context_, function_in(context_, module_, kernel->description.symbol));
    kernel->unbatchable =
        for_batching ? rewriter_.add_twin(*kernel, variables_) : std::string(batching_is_off);
    return *loaded_.emplace_back(std::move(kernel));
  }

 private:
  const Context& context_;
  const Rewriter& rewriter_;
  const DiskCache& cache_;
  Source source_;
  std::shared_ptr<const CompiledModule> code_;
  OwnedModule module_;
  std::vector<Variable> variables_;
  std::vector<std::unique_ptr<CudaKernel>> loaded_;
};

}  // namespace

std::unique_ptr<Module> load_module(const Context& context, const Rewriter& rewriter, const Source& source,
                                    std::span<const std::string> instantiations, const DiskCache& cache) {
  return std::make_unique<CompiledKernels>(context, rewriter, source, instantiations, cache);
}

}  // namespace abreast::detail::cuda
