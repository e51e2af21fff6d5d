#include "loader/shared_library.hpp"

#include <dlfcn.h>

#include "abreast/error.hpp"

namespace abreast::detail {

SharedLibrary::SharedLibrary(const std::filesystem::path& path)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (!handle_) throw DeviceError(dlerror());
}

void* SharedLibrary::find(const std::string& symbol) const { return dlsym(handle_.get(), symbol.c_str()); }

void SharedLibrary::Close::operator()(void* handle) const noexcept { dlclose(handle); }

}  // namespace abreast::detail
