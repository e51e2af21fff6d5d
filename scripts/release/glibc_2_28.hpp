// The functions that abreast calls and glibc 2.28 lacks. A release includes this before every source file.
#pragma once

#include <dirent.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <utility>
#include <vector>

// From glibc 2.30.
inline pid_t gettid() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// From glibc 2.30, whose own are called where the system has them. Elsewhere, setting the system's clock
// during a wait changes its length.
[[gnu::weak]] int glibc_sem_clockwait(sem_t*, clockid_t, const timespec*) asm("sem_clockwait");
[[gnu::weak]] int glibc_cond_clockwait(pthread_cond_t*, pthread_mutex_t*, clockid_t,
                                       const timespec*) asm("pthread_cond_clockwait");

inline timespec by_the_wall_clock(clockid_t clock, const timespec& deadline) {
  constexpr long second = 1'000'000'000;
  timespec now{};
  timespec wall{};
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  // A second is borrowed, so that it is not negative.
  const long nanoseconds = second + deadline.tv_nsec - now.tv_nsec + wall.tv_nsec;
  return {deadline.tv_sec - now.tv_sec + wall.tv_sec - 1 + nanoseconds / second, nanoseconds % second};
}

inline int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* deadline) {
  if (glibc_sem_clockwait != nullptr) return glibc_sem_clockwait(semaphore, clock, deadline);
  const timespec until = by_the_wall_clock(clock, *deadline);
  return sem_timedwait(semaphore, &until);
}

inline int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                  const timespec* deadline) {
  if (glibc_cond_clockwait != nullptr) return glibc_cond_clockwait(condition, mutex, clock, deadline);
  const timespec until = by_the_wall_clock(clock, *deadline);
  return pthread_cond_timedwait(condition, mutex, &until);
}

// Without it libstdc++ converts deadlines itself. The furthest one overflows there, and the wait spins with
// its mutex held.
#define _GLIBCXX_USE_PTHREAD_COND_CLOCKWAIT 1

// From glibc 2.34. The limit on open files can be a billion, so only the open ones are visited.
inline void closefrom(int lowest) {
  DIR* const open_files = opendir("/proc/self/fd");
  if (open_files == nullptr) return;
  while (const dirent* entry = readdir(open_files)) {
    const int file = std::atoi(entry->d_name);
    if (file >= lowest && file != dirfd(open_files)) close(file);
  }
  closedir(open_files);
}

// From glibc 2.29. The folder is kept for this thread's next posix_spawn, which has a shell change to it.
// So it comes after the other file actions, and a program that cannot start gives the shell's exit status.
inline thread_local const char* abreast_spawn_folder = nullptr;

inline int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t*, const char* folder) {
  abreast_spawn_folder = folder;
  return 0;
}

inline int abreast_spawn(pid_t* process, const char* program, const posix_spawn_file_actions_t* actions,
                         const posix_spawnattr_t* attributes, char* const* arguments,
                         char* const* variables) {
  const char* const folder = std::exchange(abreast_spawn_folder, nullptr);
  if (folder == nullptr) return posix_spawn(process, program, actions, attributes, arguments, variables);
  std::vector<const char*> command{"/bin/sh", "-c", R"(cd -- "$0" && exec "$@")", folder, program};
  while (*++arguments != nullptr) command.push_back(*arguments);
  command.push_back(nullptr);
  return posix_spawn(process, command[0], actions, attributes, const_cast<char**>(command.data()), variables);
}

#define posix_spawn abreast_spawn
