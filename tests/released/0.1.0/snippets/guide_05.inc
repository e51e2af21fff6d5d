add[{1, 4}](y, x, 2);
auto largest = ab::host_task([=] { return y.to_vector().back(); }, {.reads = {y}});
add[{1, 4}](y, x, 100);  // held until the host task has finished
assert(largest.result() == 8);
