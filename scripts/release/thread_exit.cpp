// conda-forge's libstdc++ is built for a glibc too old to run the destructors of thread_local objects, and
// runs them from a pthread key. By then Python has lost the thread's state, and giving that back is a fatal
// error. This takes its place, and leaves them to glibc.

extern "C" int __cxa_thread_atexit_impl(void (*destroy)(void*), void* object, void* library);

extern "C" int __cxa_thread_atexit(void (*destroy)(void*), void* object, void* library) {
  return __cxa_thread_atexit_impl(destroy, object, library);
}
