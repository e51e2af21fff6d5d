#pragma once

#include "abreast/array.hpp"
#include "abreast/cov.hpp"
#include "abreast/error.hpp"
#include "abreast/explain.hpp"
#include "abreast/host_task.hpp"
#include "abreast/kernel.hpp"
#include "abreast/param.hpp"
#include "abreast/profile.hpp"
#include "abreast/replay.hpp"
#include "abreast/runtime.hpp"
#include "abreast/scope.hpp"

#ifdef __CUDACC__
#include "abreast/nvcc.hpp"
#endif
