ab::Runtime cpu("cpu");  // or "cuda:1"
auto there = cpu.array(x.to_vector());
assert(cpu.device_info().id == "cpu" && there.size() == 4);
