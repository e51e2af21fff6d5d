#include "gate/studies.hpp"

#include <algorithm>

#include "cuda/rewriter.hpp"
#include "gate/spin.hpp"

namespace abreast::detail::gate {
namespace {

const DiskCache& no_cache() {
  static const DiskCache& none = *new DiskCache({});
  return none;
}

bool has_same_parameters(const Signature& one, const Signature& other) {
  const auto place = [](const Parameter& each) { return std::pair(each.offset, each.size); };
  return std::ranges::equal(one.parameters, other.parameters, {}, place, place);
}

void add_touches(Study& study, const Effects& effects, const Signature& signature) {
  const auto is_written = [](const VariableEffect& each) { return each.use > Use::read; };
  study.is_confined = effects.elsewhere == Use::none && std::ranges::none_of(effects.variables, is_written);
  for (const WordEffect& word : effects.words) {
    if (!word.is_address) continue;
    const Parameter& parameter = signature.parameters[word.parameter];
    study.touches.push_back({parameter.offset + word.offset, word.use > Use::read});
    if (word.offset + sizeof(void*) > parameter.size) study.is_confined = false;
  }
}

Study study_of(const SeenKernel& kernel) {
  const KernelDescription& running = kernel.device.description;
  Code::Text text = kernel.code->text_of(running.symbol, kernel.built_for);
  if (text.ptx.empty()) return {.obstacle = std::string(no_ptx)};
  Study study{std::make_shared<const CompiledModule>(read_ptx(std::move(text.ptx), text.assembler_options))};
  const auto found = std::ranges::find(study.code->kernels, running.symbol, &KernelDescription::symbol);
  if (found == study.code->kernels.end() || !has_same_parameters(found->signature, running.signature))
    return {.obstacle = "differs from the PTX that was found for it"};

  KernelDescription read = *found;
  add_effects(*study.code, read);
  if (!read.effects || read.effects->is_partial || read.synchronises_grid)
    return {.obstacle = "uses textures, or code whose effects are not known"};
  const ptx::Conduct conduct = conduct_of(*study.code, running.symbol);
  if (conduct.communicates)
    return {.obstacle =
                "prints, or uses fences, volatile memory or atomic integers, as a kernel that signals does"};

  study.name = read.name;
  study.variables = read.variables;
  study.ends_by_itself = true;
  study.steps_back = conduct.steps_back;
  add_touches(study, *read.effects, read.signature);
  study.may_be_rewritten = !conduct.leaves_rounding_open;
  if (conduct.leaves_rounding_open)
    study.obstacle =
        "could round a product differently if it were assembled again. Build it with --fmad=false";
  return study;
}

}  // namespace

template <class Job>
auto Studies::add(Job job, bool is_quick) {
  std::packaged_task<std::invoke_result_t<Job>()> task(std::move(job));
  auto future = task.get_future();
  const std::lock_guard lock(mutex_);
  if (!is_working_) {
    if (thread_.joinable()) thread_.join();
    thread_ = start_thread("abreast_studies", [this] { work(); });
    is_working_ = true;
  }
  jobs_.emplace(is_quick ? jobs_.begin() : jobs_.end(), std::move(task));
  return future;
}

std::future<Study> Studies::study(const SeenKernel& kernel) {
  return add([&kernel] { return study_of(kernel); }, true);
}

std::future<SeenKernel::Twin> Studies::compile_twin(const SeenKernel& kernel, Target target) {
  target.assembler = &assembler_;
  const DeviceKernel& device = kernel.device;
  return add([code = kernel.device.code, &device,
              target] { return compile_batched(*code, device.description.symbol, target, no_cache()); },
             false);
}

std::future<std::string> Studies::compile(const Fusion& fusion, Target target) {
  target.assembler = &assembler_;
  return add([fusion, target] { return cuda::compile_stages(fusion, target, no_cache()); }, false);
}

std::future<std::string> Studies::assemble(std::string ptx, Target target) {
  return add([this, ptx = std::move(ptx), target] { return assembler_.assemble(ptx, {}, target).cubin; },
             true);
}

void Studies::work() {
  for (std::unique_lock lock(mutex_); (is_working_ = !jobs_.empty()); lock.lock()) {
    std::packaged_task<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

void Studies::drop_all() {
  std::unique_lock lock(mutex_);
  jobs_.clear();
  std::thread last = std::move(thread_);
  lock.unlock();
  assembler_.must_give_up = true;
  if (last.joinable()) last.join();
  assembler_.must_give_up = false;
}

}  // namespace abreast::detail::gate
