// Preloaded, it makes any MPI say that it is CUDA-aware. The fake GPU's memory is the host's, so it is.

extern "C" int MPIX_Query_cuda_support() { return 1; }  // NOLINT(readability-identifier-naming)
