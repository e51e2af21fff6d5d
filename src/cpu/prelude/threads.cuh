// Indices, barriers, warp operations, time and traps.

// A block stays on one thread of the host. No address of these leaves the module, so that loops may keep them
// in registers. The alignment keeps older sanitizers from misreading the size of the thread's storage.
alignas(64) static __thread uint3 threadIdx;
static __thread uint3 blockIdx;
static __thread dim3 blockDim;
static __thread dim3 gridDim;
constexpr int warpSize = 32;

namespace __abreast {

// Lives across a call during which the block's other threads run.
struct Pause {
  uint3 thread = threadIdx;

  Pause() { asm volatile("" ::: "memory"); }
  ~Pause() {
    asm volatile("" ::: "memory");
    threadIdx = thread;
  }
};

inline unsigned barrier(bool vote) {
  Pause pause;
  return abreast_module.host.barrier(vote);
}

inline Exchange exchange(unsigned mask, unsigned long long value, unsigned source_lane) {
  Pause pause;
  return abreast_module.host.exchange(mask, value, source_lane);
}

// For a thread whose atomic function changed nothing. If that goes on, it may be waiting for another.
inline void idle() {
  static __thread unsigned times;
  if (++times % 16 != 0) return;
  Pause pause;
  abreast_module.host.give_way();
}

inline unsigned lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

enum class Shuffle { index, up, down, butterfly };

// As PTX defines shfl.sync: a source out of range is the lane itself.
inline unsigned source_lane(Shuffle kind, unsigned operand, int width) {
  const int self = lane();
  const int offset = operand % 32;
  const int first = self & (32 - width);
  const int last = first | (width - 1);
  switch (kind) {
    case Shuffle::index:
      return first | (offset & (width - 1));
    case Shuffle::up:
      return self - offset >= first ? self - offset : self;
    case Shuffle::down:
      return self + offset <= last ? self + offset : self;
    default:
      return (self ^ offset) <= last ? self ^ offset : self;
  }
}

template <class T>
T shuffle(Shuffle kind, unsigned mask, T value, unsigned operand, int width) {
  unsigned long long word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  word = exchange(mask, word, source_lane(kind, operand, width)).value;
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

// The lanes of `mask` whose value has the same bits.
template <class T>
unsigned match(unsigned mask, T value) {
  unsigned long long word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  unsigned same = 0;
  for (unsigned left = exchange(mask, 1, 0).ballot; left != 0;) {
    const unsigned long long first = exchange(mask, word, __builtin_ctz(left)).value;
    const unsigned alike = exchange(mask, word == first, 0).ballot;
    if (word == first) same = alike;
    left &= ~alike;
  }
  return same;
}

[[noreturn]] inline void fail(const char* assertion, const char* file, int line) {
  abreast_module.host.fail(assertion, file, line, {blockIdx.x, blockIdx.y, blockIdx.z},
                           {threadIdx.x, threadIdx.y, threadIdx.z});
  __builtin_unreachable();
}

// `extern __shared__ T name[];` becomes a reference that is bound to this.
struct DynamicShared {
  template <class T>
  operator T&() const {
    return *(T*)abreast_module.host.dynamic_shared();
  }
};

}  // namespace __abreast

inline void __syncthreads() { __abreast::barrier(false); }
inline int __syncthreads_count(int vote) { return __abreast::barrier(vote); }
inline int __syncthreads_and(int vote) { return __abreast::barrier(!vote) == 0; }
inline int __syncthreads_or(int vote) { return __abreast::barrier(vote) != 0; }

inline void __syncwarp(unsigned mask = ~0u) { __abreast::exchange(mask, 0, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return __abreast::exchange(mask, vote, 0).ballot; }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

inline unsigned __activemask() {
  if constexpr (__abreast_in_step) return __abreast_active_lanes();
  __abreast::fail("__activemask() is not reached through a function pointer", "the CPU device", 0);
}

#define ABREAST_SHUFFLE(name, kind, T)                                                \
  inline T name(unsigned mask, T value, unsigned operand, int width = 32) {           \
    return __abreast::shuffle(__abreast::Shuffle::kind, mask, value, operand, width); \
  }
#define ABREAST_SHUFFLES(T)                                                                          \
  ABREAST_SHUFFLE(__shfl_sync, index, T)                                                             \
  ABREAST_SHUFFLE(__shfl_up_sync, up, T)                                                             \
  ABREAST_SHUFFLE(__shfl_down_sync, down, T)                                                         \
  ABREAST_SHUFFLE(__shfl_xor_sync, butterfly, T)                                                     \
  inline unsigned __match_any_sync(unsigned mask, T value) { return __abreast::match(mask, value); } \
  inline unsigned __match_all_sync(unsigned mask, T value, int* all) {                               \
    const unsigned present = __ballot_sync(mask, 1);                                                 \
    *all = __abreast::match(mask, value) == present;                                                 \
    return *all ? mask : 0;                                                                          \
  }
ABREAST_SHUFFLES(int)
ABREAST_SHUFFLES(unsigned)
ABREAST_SHUFFLES(long)
ABREAST_SHUFFLES(unsigned long)
ABREAST_SHUFFLES(long long)
ABREAST_SHUFFLES(unsigned long long)
ABREAST_SHUFFLES(float)
ABREAST_SHUFFLES(double)
#undef ABREAST_SHUFFLES
#undef ABREAST_SHUFFLE

inline void __threadfence_block() {
  if constexpr (__abreast_in_step) __abreast_fence();
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}
inline void __threadfence() {
  __threadfence_block();
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
inline void __threadfence_system() { __threadfence(); }

using clock_t = long;
inline long long clock64() { return abreast_module.host.nanoseconds(); }
inline clock_t clock() { return clock64(); }
inline void __nanosleep(unsigned nanoseconds) { abreast_module.host.sleep(nanoseconds); }

[[noreturn]] inline void __trap() { __abreast::fail(nullptr, nullptr, 0); }

#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : ::__abreast::fail(#__VA_ARGS__, __FILE__, __LINE__))
#endif
