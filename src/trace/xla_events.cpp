#include "trace/xla_events.hpp"

#include <fmt/core.h>

#include <charconv>

namespace abreast::detail::trace {
namespace {

// In "regs:184 grid:128,1,1 block:64,1,1".
std::string_view field_in(std::string_view details, std::string_view label) {
  std::size_t at = details.find(label);
  while (at != std::string_view::npos && at != 0 && details[at - 1] != ' ') at = details.find(label, at + 1);
  if (at == std::string_view::npos) return {};
  details.remove_prefix(at + label.size());
  return details.substr(0, details.find(' '));
}

std::int64_t number_in(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

double product_in(std::string_view sizes) {
  auto product = static_cast<double>(number_in(sizes));
  for (std::size_t at = sizes.find(','); at != std::string_view::npos; at = sizes.find(',', at + 1))
    product *= static_cast<double>(number_in(sizes.substr(at + 1)));
  return product;
}

std::string label_of_a_copy(const KinetoEvent& event) {
  const bool up = event.name.ends_with("H2D");
  if (!up && !event.name.ends_with("D2H")) return "Memcpy DtoD";
  const std::string_view host = field_in(event.copy_details, up ? "kind_src:" : "kind_dst:");
  return fmt::format("Memcpy {}{}", up ? "HtoD" : "DtoH",
                     host == "pinned"     ? " (Pinned)"
                     : host == "pageable" ? " (Pageable)"
                                          : "");
}

}  // namespace

void XlaEvents::note_process(const KinetoEvent& metadata) {
  constexpr std::string_view lead = "/device:GPU:";
  if (const std::size_t at = metadata.own_name.find(lead); at != std::string_view::npos)
    gpus_[metadata.pid] = number_in(metadata.own_name.substr(at + lead.size()));
}

void XlaEvents::translate(KinetoEvent& event) {
  const auto gpu = gpus_.find(event.pid);
  if (gpu != gpus_.end()) {
    event.device = gpu->second;
    // Its other rows repeat the kernels, as operators and modules.
    event.category = !event.kernel_details.empty()      ? "kernel"
                     : event.copy_details.empty()       ? ""
                     : event.name.starts_with("Memset") ? "gpu_memset"
                                                        : "gpu_memcpy";
    const auto number = [&](std::string_view label) {
      return number_in(field_in(event.kernel_details, label)) & INT32_MAX;
    };
    event.blocks = product_in(field_in(event.kernel_details, "grid:"));
    event.threads = product_in(field_in(event.kernel_details, "block:"));
    event.registers = number("regs:");
    event.shared_bytes = number("static_shared:") + number("dynamic_shared:");
    event.bytes = std::max(number_in(field_in(event.copy_details, "size:")),
                           number_in(field_in(event.copy_details, "num_bytes:")));
    if (event.category == "gpu_memcpy") event.detail = name_ = label_of_a_copy(event);
  } else if (event.correlation != unknown) {  // a launch goes by its kernel's name
    event.category = "cuda_driver";
    event.name = event.copy_details.empty()                      ? "cuLaunchKernel"
                 : event.name.starts_with("Memset")              ? "cuMemsetAsync"
                 : field_in(event.copy_details, "async:") == "0" ? "cuMemcpy"
                                                                 : "cuMemcpyAsync";
  } else if (event.name.starts_with("cu")) {
    event.category = "cuda_driver";
  } else if (event.name.starts_with('$')) {
    // "$array.py:629 _value" has no folder to tell the user's code from JAX's, so the outermost call is
    // named.
    event.category = "cpu_op";
    event.name.remove_prefix(1);
  }
}

}  // namespace abreast::detail::trace
