#include "c_api/operands.hpp"
#include "c_api/waits.hpp"

using namespace abreast::detail;
using namespace abreast::detail::c;

abreast_status abreast_compile(abreast_caller caller, const abreast_source* source, abreast_kernel* kernel) {
  return enter(caller, [&](const Caller& self) {
    abreast_kernel& out = required(kernel, "kernel");
    const abreast_source& given = sized_input(source, "source");
    if ((given.text == nullptr) == (given.path == nullptr))
      throw abreast::ArgumentError("A kernel comes from text or from a file. Give just one of them.");
    abreast::KernelOptions options{.name = std::string(or_empty(given.name))};
    for (std::size_t index = 0; index < given.option_count; ++index)
      options.options.emplace_back(or_empty((&required(given.options, "options"))[index]));
    const abreast::Source text =
        given.text != nullptr ? abreast::Source{.text = given.text} : abreast::read_source(given.path);
    out =
        Kernels::add(std::make_shared<abreast::Kernel>(Handles::runtime(self.core()).kernel(text, options)));
  });
}

abreast_status abreast_launch(abreast_caller caller, abreast_kernel kernel, const uint32_t* grid,
                              const uint32_t* block, const abreast_operand* arguments, size_t count,
                              const abreast_launch_options* options, abreast_task* task) {
  return enter(caller, [&](const Caller& self) {
    const auto found = Kernels::get(kernel);
    const abreast_launch_options given =
        options != nullptr ? sized_input(options, "options") : abreast_launch_options{};
    const LaunchCall call{.kernel = *found,
                          .grid = {required(grid, "grid"), grid[1], grid[2]},
                          .block = {required(block, "block"), block[1], block[2]},
                          .shared_bytes = given.shared_bytes,
                          .cooperative = given.cooperative != 0,
                          .arguments = count,
                          .reads = given.read_count};
    Core& core = *Handles::loaded(*found).core;
    const std::string_view name = or_empty(given.name);
    const LaunchOperands operands(self, core, name.empty() ? found->name() : name, arguments, count, given);
    write_task(task, submit(core, call, name, operands.all()));
  });
}
