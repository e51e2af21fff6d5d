#include "cli/command.hpp"

int main(int argc, char** argv) { return abreast::detail::run_command({argv + 1, argv + argc}); }
