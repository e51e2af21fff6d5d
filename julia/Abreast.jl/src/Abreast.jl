"""
Make GPU work overlap, and see why when it doesn't.

Launch [`Kernel`](@ref)s in plain program order. Results are those of running them one at a time, and
within that the runtime picks the fastest schedule that it can.
"""
module Abreast

import Libdl

export DeviceArray, DeviceMatrix, DeviceVector, Kernel, concurrent, readonly, record, reserve, urgent

include("library.jl")
include("errors.jl")
include("callers.jl")
include("interrupts.jl")
include("workers.jl")
include("cuda_jl.jl")
include("kernel_exceptions.jl")
include("devices.jl")
include("arrays.jl")
include("operands.jl")
include("waits.jl")
include("copies.jl")
include("kernels.jl")
include("foreign_launches.jl")
include("capture_guards.jl")
include("captures.jl")
include("scopes.jl")
include("covariance.jl")
include("reports.jl")

end
