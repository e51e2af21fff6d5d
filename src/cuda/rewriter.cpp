#include "cuda/rewriter.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "compile/fusion_rewrite.hpp"
#include "compile/variable_links.hpp"
#include "loader/jit_link.hpp"

namespace abreast::detail::cuda {
namespace {

std::atomic<int> compilers_running = 0;

// Handlers run in reverse, so the library is opened first: its destructors must not run under a compiler.
std::shared_ptr<void> hold_up_exit(int driver_version) {
  [[maybe_unused]] static const int once = [&] {
    if (const auto library = find_jit_link(driver_version)) open_jit_link(*library);
    static const pid_t process = getpid();
    return std::atexit([] {
      if (getpid() == process) Rewriter::wait_for_compilers();
    });
  }();
  ++compilers_running;
  return {nullptr, [](void*) {
            --compilers_running;
            compilers_running.notify_all();
          }};
}

}  // namespace

std::string compile_stages(const Fusion& fusion, Target target, const DiskCache& cache) {
  std::vector<const CompiledModule*> modules;
  for (const Fusion::Stage& stage : fusion.stages())
    modules.push_back(static_cast<const CudaKernel&>(*stage.kernel).code.get());
  return compile_fused(fusion, modules, target, cache);
}

void Rewriter::wait_for_compilers() noexcept {
  while (const int running = compilers_running) compilers_running.wait(running);
}

std::string Rewriter::add_twin(CudaKernel& kernel, std::span<const Variable> variables) const {
  return add_twin(kernel, variables,
                  compile_batched(*kernel.code, kernel.description.symbol, target_of(context_), cache_));
}

std::string Rewriter::add_twin(CudaKernel& kernel, std::span<const Variable> variables,
                               std::variant<BatchedKernel, Unbatchable> compiled) const {
  kernel.links.clear();
  for (const std::string& symbol : kernel.description.variables) {
    const auto found =
        std::ranges::find(variables, symbol, [](const Variable& each) { return each.description.symbol; });
    if (found == variables.end() || found->address == nullptr)
      return fmt::format("uses the variable {}, whose address the driver does not give",
                         ptx::source_name(symbol));
    kernel.links.push_back(address_of(found->address));
  }
  if (const auto* refusal = std::get_if<Unbatchable>(&compiled)) return refusal->reason;

  auto& twin = std::get<BatchedKernel>(compiled);
  kernel.twin_module = load_linked(twin.image, kernel.links);
  kernel.twin = function_in(context_, kernel.twin_module, twin.symbol);
  if (make_ready(context_, kernel.twin) < kernel.max_shared_bytes)
    return "would have less shared memory in a batch";
  kernel.layout = twin.layout;
  kernel.batch_max_threads = attribute(context_, kernel.twin, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  kernel.batch_capacity = twin.layout.capacity;
  kernel.fusability = std::move(twin.fusability);
  return "";
}

OwnedModule Rewriter::load_linked(const std::string& image, std::span<const CUdeviceptr> links) const {
  OwnedModule module = load_image(context_, image);
  if (links.empty()) return module;
  CUdeviceptr table = 0;
  std::size_t size = 0;
  context_.check(
      context_.driver.cuModuleGetGlobal(&table, &size, module.get(), std::string(ptx::links_symbol).c_str()),
      "finding a rewritten kernel's table of variables");
  transfers_.upload(reinterpret_cast<std::byte*>(table), std::as_bytes(links).data(), links.size_bytes());
  return module;
}

std::shared_future<void> Rewriter::compile(const Fusion& fusion) {
  const std::lock_guard lock(mutex_);
  auto known = std::ranges::find(fused_, fusion, &Fused::fusion);
  if (known == fused_.end()) known = fused_.insert(known, {fusion});
  if (known->compiled.valid()) return known->compiled;
  auto work = [this, &fused = *known, hold = hold_up_exit(context_.info().driver_version)]() mutable {
    const std::shared_ptr<void> until_done = std::move(hold);
    load(fused, compile_stages(fused.fusion, target_of(context_), cache_));
  };
  return known->compiled = std::async(std::launch::async, std::move(work));
}

void Rewriter::add_fusion(const Fusion& fusion, const std::string& image) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(fused_, fusion, &Fused::fusion) != 0) return;
  Fused fused{fusion};
  load(fused, image);
  fused_.push_back(std::move(fused));
}

void Rewriter::load(Fused& fused, const std::string& image) const {
  std::vector<CUdeviceptr> links;
  for (const Fusion::Stage& stage : fused.fusion.stages()) {
    const auto& kernel = static_cast<const CudaKernel&>(*stage.kernel);
    links.insert(links.end(), kernel.links.begin(), kernel.links.end());
  }
  const Context::Current current(context_);
  fused.module = load_linked(image, links);
  fused.function = function_in(context_, fused.module, ptx::symbol_of(fused.fusion));
  make_ready(context_, fused.function);
}

CUfunction Rewriter::function_of(const Fusion& fusion) {
  const std::lock_guard lock(mutex_);
  return std::ranges::find(fused_, fusion, &Fused::fusion)->function;
}

}  // namespace abreast::detail::cuda
