#include "recorder/python_frames.hpp"

#include <dlfcn.h>
#include <utf8.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <iterator>

namespace abreast::detail::recorder {
namespace {

constexpr int absent = -1;

// Offsets on 64-bit systems, from each version's headers.
struct Layout {
  std::string_view version;
  int thread_cframe, current_frame;        // in PyThreadState, and then in its _PyCFrame where it has one
  int previous, code, instruction, owner;  // in a frame
  int bytecode, file, name;                // in PyCodeObject; with no bytecode, `instruction` is an index
  int ascii_data, wide_data;               // in a compact string
};

constexpr std::array layouts{
    Layout{"3.10.", absent, 24, 24, 32, 96, absent, absent, 104, 112, 48, 72},
    Layout{"3.11.", 56, 8, 48, 32, 56, absent, 184, 112, 120, 48, 72},
    Layout{"3.12.", 56, 0, 8, 0, 56, 70, 192, 112, 120, 40, 56},
    Layout{"3.13.", absent, 72, 8, 0, 56, 70, 200, 112, 120, 40, 56},
    Layout{"3.14.", absent, 72, 8, 0, 56, 74, 208, 112, 120, 40, 56},
};
// Owners from this one on mark the interpreter's own frames, which have no code of the program's.
constexpr char first_hidden_owner = 3;

struct Interpreter {
  const Layout* layout = nullptr;
  int (*is_running)() = nullptr;
  const char* (*this_thread)() = nullptr;
  int (*line_at)(const void* code, int offset) = nullptr;
  const void* code_type = nullptr;
};

Interpreter find_interpreter() {
  Interpreter found;
  const auto find = []<class Pointer>(Pointer& into, const char* name) {
    into = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
    return into != nullptr;
  };
  const char* (*get_version)() = nullptr;
  if (sizeof(void*) != 8 || !find(get_version, "Py_GetVersion") ||
      !find(found.is_running, "Py_IsInitialized") ||
      !find(found.this_thread, "PyGILState_GetThisThreadState") || !find(found.line_at, "PyCode_Addr2Line") ||
      !find(found.code_type, "PyCode_Type"))
    return {};
  const std::string_view version = get_version();
  for (const Layout& layout : layouts) {
    if (version.starts_with(layout.version) && version.find("free-threading") == std::string_view::npos)
      found.layout = &layout;
  }
  return found;
}

const Interpreter& python() {
  static const Interpreter found = find_interpreter();
  return found;
}

template <class Value = const char*>
Value field(const char* object, int offset) {
  Value value;
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof value);
  return value;
}

std::string_view utf8_of(const char* text, std::string& room) {
  constexpr int length_at = 16;
  constexpr int state_at = 32;
  constexpr unsigned compact = 0x20;
  constexpr unsigned ascii = 0x40;
  const auto length = field<std::size_t>(text, length_at);
  const auto state = field<unsigned>(text, state_at);
  if ((state & compact) == 0) return "";
  if ((state & ascii) != 0) return {text + python().layout->ascii_data, length};
  const std::size_t width = state >> 2 & 7;
  room.clear();
  for (std::size_t each = 0; each < length; ++each) {
    std::uint32_t code = 0;
    std::memcpy(&code, text + python().layout->wide_data + each * width, width);
    // Unchecked, since a file's name may hold surrogates. The reader replaces them.
    utf8::unchecked::append(code, std::back_inserter(room));
  }
  return room;
}

}  // namespace

std::optional<PythonFrame> PythonFrame::innermost() {
  const Layout* layout = python().layout;
  const char* thread = layout != nullptr && python().is_running() != 0 ? python().this_thread() : nullptr;
  if (thread != nullptr && layout->thread_cframe != absent) thread = field(thread, layout->thread_cframe);
  return thread != nullptr ? first_from(field(thread, layout->current_frame)) : std::nullopt;
}

std::optional<PythonFrame> PythonFrame::caller() const {
  return first_from(field(frame_, python().layout->previous));
}

std::optional<PythonFrame> PythonFrame::first_from(const char* frame) {
  constexpr int type_at = 8;
  constexpr std::uintptr_t tag_bits = 3;
  const Layout& layout = *python().layout;
  for (; frame != nullptr; frame = field(frame, layout.previous)) {
    if (layout.owner != absent && field<char>(frame, layout.owner) >= first_hidden_owner) continue;
    PythonFrame found;
    found.frame_ = frame;
    found.code_ = reinterpret_cast<const char*>(field<std::uintptr_t>(frame, layout.code) & ~tag_bits);
    if (found.code_ != nullptr && field(found.code_, type_at) == python().code_type) return found;
    break;
  }
  return std::nullopt;
}

std::string_view PythonFrame::file(std::string& room) const {
  return utf8_of(field(code_, python().layout->file), room);
}
std::string_view PythonFrame::function(std::string& room) const {
  return utf8_of(field(code_, python().layout->name), room);
}

std::uintptr_t PythonFrame::place() const {
  const Layout& layout = *python().layout;
  if (layout.bytecode != absent) return field<std::uintptr_t>(frame_, layout.instruction);
  return reinterpret_cast<std::uintptr_t>(code_) ^ std::uintptr_t{field<unsigned>(frame_, layout.instruction)}
                                                       << 48;
}

// Python interns a function's name, and so keeps its hash in it.
std::uintptr_t PythonFrame::lasting_place() const {
  constexpr int hash_at = 24;
  const Layout& layout = *python().layout;
  return place() + field<std::uintptr_t>(field(code_, layout.name), hash_at) +
         3 * field<std::uintptr_t>(code_, layout.file);
}

int PythonFrame::line() const {
  const Layout& layout = *python().layout;
  return python().line_at(
      code_, layout.bytecode == absent
                 ? 2 * field<int>(frame_, layout.instruction)
                 : static_cast<int>(field(frame_, layout.instruction) - (code_ + layout.bytecode)));
}

}  // namespace abreast::detail::recorder
