#include <malloc.h>

#include "cli/command.hpp"

int main(int argc, char** argv) {
  // Left to itself, glibc raises this as large vectors are freed, and then keeps the later ones' memory.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  return abreast::detail::run_command({argv + 1, argv + argc});
}
