from cuda.core import Device, Program, ProgramOptions

Device().set_current()
program = Program('extern "C" __global__ void set(int* d, int n) { *d = n; }', "c++", ProgramOptions(arch="sm_75"))
out = ab.empty(1, np.int32)
ab.kernel(program.compile("ptx"), "set")[1, 1](out, 5)
assert out.numpy()[0] == 5
