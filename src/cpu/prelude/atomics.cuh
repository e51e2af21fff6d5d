// Atomic on the host too, since blocks run on several threads.

namespace __abreast {

template <class T, class Change>
T update(T* address, Change change) {
  T old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  T next;
  do {
    next = change(old);
  } while (!__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
  return old;
}

template <class T>
T compare_and_swap(T* address, T expected, T value) {
  __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return expected;
}

}  // namespace __abreast

// `operation` gives the value that was there, and `next` makes the new one from that.
#define ABREAST_SCOPE(T, name, parameters, operation, next)                \
  inline T name parameters {                                               \
    if constexpr (__abreast_in_step) __abreast_atomic(address, sizeof(T)); \
    const T old = operation;                                               \
    if (__abreast_polling && (next) == old) __abreast::idle();             \
    return old;                                                            \
  }
#define ABREAST_SCOPES(T, name, ...)          \
  ABREAST_SCOPE(T, name, __VA_ARGS__)         \
  ABREAST_SCOPE(T, name##_block, __VA_ARGS__) \
  ABREAST_SCOPE(T, name##_system, __VA_ARGS__)
#define ABREAST_NATIVE(T, name, builtin, next) \
  ABREAST_SCOPES(T, name, (T * address, T value), builtin(address, value, __ATOMIC_SEQ_CST), next)
#define ABREAST_LOOP(T, name, next)                                                                          \
  ABREAST_SCOPES(T, name, (T * address, T value), (__abreast::update(address, [=](T old) { return next; })), \
                 next)
#define ABREAST_SWAP(T)                                            \
  ABREAST_SCOPES(T, atomicCAS, (T * address, T expected, T value), \
                 __abreast::compare_and_swap(address, expected, value), old == expected ? value : old)
#define ABREAST_ORDERED(T)                                     \
  ABREAST_LOOP(T, atomicMin, value < old ? value : old)        \
  ABREAST_LOOP(T, atomicMax, value > old ? value : old)        \
  ABREAST_NATIVE(T, atomicAnd, __atomic_fetch_and, old& value) \
  ABREAST_NATIVE(T, atomicOr, __atomic_fetch_or, old | value)  \
  ABREAST_NATIVE(T, atomicXor, __atomic_fetch_xor, old ^ value)
#define ABREAST_INTEGER(T)                                      \
  ABREAST_ORDERED(T)                                            \
  ABREAST_SWAP(T)                                               \
  ABREAST_NATIVE(T, atomicAdd, __atomic_fetch_add, old + value) \
  ABREAST_NATIVE(T, atomicExch, __atomic_exchange_n, value)

ABREAST_INTEGER(int)
ABREAST_INTEGER(unsigned)
ABREAST_INTEGER(unsigned long long)
ABREAST_ORDERED(long long)
ABREAST_SWAP(unsigned short)
ABREAST_NATIVE(int, atomicSub, __atomic_fetch_sub, old - value)
ABREAST_NATIVE(unsigned, atomicSub, __atomic_fetch_sub, old - value)
ABREAST_LOOP(unsigned, atomicInc, old >= value ? 0 : old + 1)
ABREAST_LOOP(unsigned, atomicDec, old == 0 || old > value ? value : old - 1)
ABREAST_LOOP(float, atomicAdd, old + value)
ABREAST_LOOP(double, atomicAdd, old + value)
ABREAST_LOOP(float, atomicExch, value)

#undef ABREAST_INTEGER
#undef ABREAST_ORDERED
#undef ABREAST_SWAP
#undef ABREAST_LOOP
#undef ABREAST_NATIVE
#undef ABREAST_SCOPES
#undef ABREAST_SCOPE
