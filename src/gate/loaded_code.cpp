#include "gate/loaded_code.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "compile/compiler.hpp"
#include "program/cost_model.hpp"

namespace abreast::detail::gate {
namespace {

thread_local void* last_loaded = nullptr;

bool is_worth_reading(const ptx::FatbinEntry& entry) {
  return entry.is_ptx && entry.unpacked_bytes <= costs::most_studied_bytes;
}

bool is_in_a_library(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0;
}

void read_image(const char* image, Code& code) {
  if (std::strncmp(image, "\177ELF", 4) == 0) return;
  const std::optional<std::string_view> fatbin = ptx::fatbin_at(image);
  if (!fatbin) {
    const std::string_view text(image, strnlen(image, costs::most_studied_bytes + 1));
    if (text.size() <= costs::most_studied_bytes && is_ptx(text)) code.set(text, false);
  } else if (fatbin->data() != image && is_in_a_library(fatbin->data())) {
    code.set(*fatbin, true);  // the CUDA runtime unloads it before its library goes
  } else if (fatbin->size() <= costs::most_studied_bytes &&
             std::ranges::any_of(ptx::read_fatbin(*fatbin).value_or(ptx::Fatbin()), is_worth_reading)) {
    code.set(*fatbin, false);
  }
}

}  // namespace

void Code::set(std::string_view bytes, bool lasts) {
  auto made = std::make_shared<Image>();
  made->bytes = lasts ? bytes : made->copy.assign(bytes);
  const std::lock_guard lock(mutex_);
  image_ = std::move(made);
  is_promised = false;
}

std::shared_ptr<const Code::Image> Code::image() {
  const std::lock_guard lock(mutex_);
  return image_;
}

bool Code::has_ptx(Architectures built_for) {
  const std::shared_ptr<const Image> own = image();
  if (!own) return false;
  const std::optional<ptx::Fatbin> fatbin = ptx::read_fatbin(own->bytes);
  if (!fatbin) return own->bytes.size() <= costs::most_studied_bytes && is_ptx(own->bytes);
  return std::ranges::any_of(*fatbin, [&](const ptx::FatbinEntry& entry) {
    return is_worth_reading(entry) && entry.architecture == built_for.of_ptx;
  });
}

Code::Text Code::text_of(std::string_view symbol, Architectures built_for) {
  if (!has_ptx(built_for)) return {};
  const std::shared_ptr<const Image> own = image();
  std::optional<ptx::Fatbin> fatbin = ptx::read_fatbin(own->bytes);
  if (!fatbin) return {source_text(own->bytes)};
  auto found = ptx::FatbinIndex({*std::move(fatbin)}).find(symbol, built_for);
  auto* text = std::get_if<ptx::FatbinIndex::Found>(&found);
  return text != nullptr ? Text{std::move(text->ptx), std::string(text->assembler_options)} : Text{};
}

void LoadedCode::note_loaded(void* module, const void* image) {
  auto code = std::make_shared<Code>();
  if (image != nullptr) read_image(static_cast<const char*>(image), *code);
  last_loaded = module;
  const std::lock_guard lock(mutex_);
  by_handle_[module] = std::move(code);
}

void LoadedCode::note_part(void* part, void* whole) {
  std::shared_ptr<Code> code = find(whole);
  const std::lock_guard lock(mutex_);
  by_handle_[part] = std::move(code);
}

std::shared_ptr<Code> LoadedCode::find(void* handle) {
  const std::lock_guard lock(mutex_);
  const auto found = by_handle_.find(handle);
  return found != by_handle_.end() ? found->second : nullptr;
}

std::uint64_t LoadedCode::number_of(void* handle) {
  const std::shared_ptr<Code> code = find(handle != nullptr ? handle : last_loaded);
  const std::lock_guard lock(mutex_);
  if (code) code->is_promised = true;
  by_number_[++numbers_] = code;
  return numbers_;
}

void LoadedCode::offer(std::uint64_t number, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_number_.extract(number);
  if (const std::shared_ptr<Code> code = entry ? entry.mapped().lock() : nullptr) code->set(bytes, false);
}

void LoadedCode::forget(void* module) {
  const std::shared_ptr<Code> code = find(module);
  const std::lock_guard lock(mutex_);
  if (code) std::erase_if(by_handle_, [&](const auto& each) { return each.second == code; });
}

}  // namespace abreast::detail::gate
