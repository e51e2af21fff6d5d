"""PyCUDA: uploads from ordinary memory block the host. The fix pins that memory."""

import numpy as np
import pycuda.autoprimaryctx  # noqa: F401
import pycuda.driver as cuda
from pycuda.compiler import SourceModule
from timing import FIXED, SOURCE, print_milliseconds

work = SourceModule(SOURCE, no_extern_c=True).get_function("work")
batch = (cuda.pagelocked_empty if FIXED else np.empty)(32 << 20, np.uint8)
batch[:] = 1
lanes = [(cuda.Stream(), cuda.mem_alloc(batch.nbytes)) for _ in range(3)]
work(np.int32(1), block=(32, 1, 1))


def run():
    for stream, buffer in lanes * 6:
        cuda.memcpy_htod_async(buffer, batch, stream)  # here
        work(np.int32(400_000), grid=(4, 1), block=(64, 1, 1), stream=stream)


print_milliseconds(run, cuda.Context.synchronize)
