#pragma once
#include "base.cuh"

__device__ inline int sum() { return base + EXTRA; }
