// The translator adds an ExportKernel or an ExportVariable after each definition. They make the entries that
// the host reads, while the module loads.

#include <typeinfo>

namespace __abreast {

template <auto kernel>
struct Tag {};

template <class T, class = size_t>
constexpr unsigned pointee_size = 0;
template <class T>
constexpr unsigned pointee_size<T*, decltype(sizeof(T))> = sizeof(T);
template <>
constexpr unsigned pointee_size<void*> = 0;

// A reference is passed as a pointer.
template <class T>
struct Passing {
  using Type = T;
  static T restore(T value) { return value; }
};
template <class T>
struct Passing<T&> {
  using Type = T*;
  static T& restore(T* pointer) { return *pointer; }
};
template <class T>
using Passed = typename Passing<T>::Type;

template <class T>
ParameterEntry describe(unsigned offset) {
  const char* number_type = nullptr;
  if constexpr (__is_enum(T)) number_type = typeid(void (*)(__underlying_type(T))).name();
  return {typeid(void (*)(T)).name(), number_type, offset, sizeof(T), pointee_size<T>};
}

template <class T>
T load(const void* arguments, unsigned offset) {
  alignas(T) char bytes[sizeof(T)];
  __builtin_memcpy(bytes, static_cast<const char*>(arguments) + offset, sizeof(T));
  return *reinterpret_cast<T*>(bytes);
}

template <unsigned... i>
struct Indices {};
template <unsigned count, unsigned... i>
struct Count : Count<count - 1, count - 1, i...> {};
template <unsigned... i>
struct Count<0, i...> {
  using Type = Indices<i...>;
};

// A launch bound may depend on template arguments, which only the kernel's body can see. So a kernel that has
// one is called once with this set, and stores its bound and returns.
static bool asking_for_bound;
static unsigned bound;

template <class... Others>
void answer_bound(unsigned threads, Others...) {
  bound = threads != 0 && threads < 1024 ? threads : 1024;
}

template <auto kernel, bool needs_fibres, class Pointer = decltype(kernel)>
struct ExportKernel {
  static_assert(!sizeof(Pointer), "a __global__ function must return void");
};

template <auto kernel, bool needs_fibres, bool quiet, class... Parameters>
struct ExportKernel<kernel, needs_fibres, void (*)(Parameters...) noexcept(quiet)> {
  static constexpr unsigned count = sizeof...(Parameters);
  using Each = typename Count<count>::Type;

  // Of the end, where `index` is `count`.
  static constexpr unsigned offset_of(unsigned index) {
    const unsigned sizes[] = {sizeof(Passed<Parameters>)..., 0};
    const unsigned alignments[] = {alignof(Passed<Parameters>)..., 1};
    unsigned offset = 0;
    for (unsigned i = 0; i < index; ++i) {
      offset = (offset + sizes[i] + alignments[i + 1] - 1) / alignments[i + 1] * alignments[i + 1];
    }
    return offset;
  }
  template <unsigned index>
  static constexpr unsigned offset = offset_of(index);

  static void call(const Work work, Parameters... arguments) {
    gridDim = {work.grid_size.x, work.grid_size.y, work.grid_size.z};
    blockDim = {work.block_size.x, work.block_size.y, work.block_size.z};
    blockIdx = {work.block.x, work.block.y, work.block.z};
    if constexpr (needs_fibres) {
      threadIdx = {work.thread.x, work.thread.y, work.thread.z};
      if constexpr (__abreast_in_step) __abreast_enter(&threadIdx, &blockIdx, &blockDim, &gridDim);
      kernel(arguments...);
      if constexpr (__abreast_in_step) again(false);  // its hook finishes the kernel's last assignment
    } else {
      for (auto left = work.blocks; left != 0; --left) {
        for (unsigned z = 0; z < work.block_size.z; ++z) {
          for (unsigned y = 0; y < work.block_size.y; ++y) {
            for (unsigned x = 0; x < work.block_size.x; ++x) {
              threadIdx = {x, y, z};
              kernel(arguments...);
            }
          }
        }
        if (++blockIdx.x != work.grid_size.x) continue;
        blockIdx.x = 0;
        if (++blockIdx.y != work.grid_size.y) continue;
        blockIdx.y = 0;
        ++blockIdx.z;
      }
    }
  }

  template <unsigned... i>
  static void unpack(const Work& work, Indices<i...>) {
    call(work, Passing<Parameters>::restore(load<Passed<Parameters>>(work.arguments, offset<i>))...);
  }

  __attribute__((noinline)) static void run(const Work& work) {
    if constexpr (__abreast_in_step) __abreast_prepare();
    unpack(work, Each{});
  }

  template <unsigned... i>
  void describe_parameters(Indices<i...>) {
    ((parameters[i] = describe<Passed<Parameters>>(offset<i>)), ...);
  }

  ExportKernel(const char* spelling, int instantiation, const char* variables, bool in_step, bool prints,
               bool has_bound) {
    bound = 1024;
    if (has_bound) {
      alignas(16) static char zeros[offset<count> + 1];
      asking_for_bound = true;
      run({{1, 1, 1}, {1, 1, 1}, zeros, {}, 1, {}});
      asking_for_bound = false;
    }
    describe_parameters(Each{});
    entry = {typeid(Tag<kernel>).name(),
             spelling,
             instantiation,
             variables,
             needs_fibres,
             in_step,
             prints,
             bound,
             parameters,
             count,
             run,
             abreast_module.last_kernel};
    abreast_module.last_kernel = &entry;
  }

  ParameterEntry parameters[count + 1];
  KernelEntry entry;
};

struct ExportVariable {
  // A variable with no address that can be named here has one byte stand in for it.
  ExportVariable(const char* symbol, const char* name, bool in_step)
      : ExportVariable(symbol, name, in_step, false, &stand_in, 1) {}

  template <class T>
  ExportVariable(const char* symbol, const char* name, bool in_step, bool constant, T* address, size_t size)
      : entry{symbol,
              name,
              in_step,
              constant,
              const_cast<void*>(static_cast<const volatile void*>(address)),
              size,
              typeid(void(T*)).name(),
              abreast_module.last_variable} {
    abreast_module.last_variable = &entry;
  }

  VariableEntry entry;
  char stand_in = 0;
};

}  // namespace __abreast
