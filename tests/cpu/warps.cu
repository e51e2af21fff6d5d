// Kernels that count on a warp's lanes running in step, or on threads that wait for each other.

#define TID int t = threadIdx.x
#define FOLD(s, after) \
  s[t] += s[t + 16];   \
  after;               \
  s[t] += s[t + 8];    \
  after;               \
  s[t] += s[t + 4];    \
  after;               \
  s[t] += s[t + 2];    \
  after;               \
  s[t] += s[t + 1]

// Each of these leaves 1 + 2 + ... + 64 in out[0], from a block of 64.

template <class Pointer>
__device__ void fold(Pointer s, int t) {
  s[t] += s[t + 32];
  FOLD(s, );
}
#define SUM(name, declaration, steps) \
  __global__ void name(int* out) {    \
    declaration;                      \
    TID;                              \
    s[t] = t + 1;                     \
    __syncthreads();                  \
    if (t < 32) {                     \
      steps;                          \
    }                                 \
    if (t == 0) *out = s[0];          \
  }
typedef volatile int* Watched;
struct Cells {
  volatile int cell[64];
  __device__ volatile int& operator[](int at) { return cell[at]; }
};
__device__ void fold_plainly(int* s, int t) {
  s[t] += s[t + 32];
  FOLD(s, );
}

SUM(sum_in_function, __shared__ int s[64], fold<volatile int*>(s, t))
SUM(sum_volatile_array, volatile __shared__ int s[64], fold(s, t))
SUM(sum_dynamic, extern __shared__ volatile int s[], fold(s, t))
SUM(sum_typedef, __shared__ int s[64], fold(Watched(s), t))
SUM(sum_member, __shared__ Cells s, fold<Cells&>(s, t))
SUM(sum_casts, __shared__ int s[64],
    for (int d = 32; d > 0; d /= 2) * (volatile int*)(s + t) += *(volatile int*)(s + t + d))
SUM(sum_running, __shared__ int s[64], volatile int* v = s; int mine = v[t];
    for (int d = 32; d > 0; d >>= 1) v[t] = mine = mine + v[t + d])
SUM(sum_guarded, __shared__ volatile int s[64], for (int d = 32; d > 0; d /= 2) if (t < d) s[t] += s[t + d])
SUM(sum_global, volatile int* s = out + 1, fold(s, t))
SUM(sum_block_fence, __shared__ int s[64], s[t] += s[t + 32]; __threadfence_block();
    FOLD(s, __threadfence_block()))
SUM(
    sum_fence, int* s = out + 1, for (int d = 32; d > 0; d = d / 2) {
      s[t] += s[d + t];
      __threadfence();
    })
SUM(sum_plain, __shared__ int s[64], s[t] += s[t + 32]; FOLD(s, ))
SUM(sum_plain_function, __shared__ int s[64], fold_plainly(s, t))
SUM(sum_plain_loop, __shared__ int s[64], for (int d = 32; d > 0; d /= 2) if (t < d) s[t] += s[t + d])
SUM(sum_plain_global, int* s = out + 1, s[t] += s[t + 32]; FOLD(s, ))
SUM(sum_plain_global_loop, int* s = out + 1, for (int d = 32; d > 0; d >>= 1) if (t < d) s[t] += s[t + d])

// A row of a sparse matrix, whose lanes leave the first loop at different turns.
__global__ void sum_after_uneven_loops(int* out) {
  __shared__ volatile int s[96];
  __shared__ volatile int end;
  TID;
  if (t >= 32) return;
  end = 64;
  int mine = 0;
  for (int i = t * t; i < (t + 1) * (t + 1) && i < end; ++i) mine += i + 1;
  s[t] = mine;
  s[t + 32] = 0;
  FOLD(s, );
  if (t == 0) *out = s[0];
}

// Each of these leaves 1 + 2 + ... + (lane + 1) in out[t].

#define SCAN(name, qualifier, steps) \
  __global__ void name(int* out) {   \
    __shared__ qualifier int s[64];  \
    TID;                             \
    const int lane = t % 32;         \
    s[t] = lane + 1;                 \
    steps;                           \
    out[t] = s[t];                   \
  }
SCAN(scan_loop, volatile, for (int d = 1; d < 32; d *= 2) if (lane >= d) s[t] += s[t - d])
SCAN(scan_plain, , for (int d = 1; d < 32; d *= 2) if (lane >= d) s[t] = s[t - d] + s[t])
SCAN(scan_range, volatile, int steps[5]; for (int i = 0; i < 5; ++i) steps[i] = 16 >> i;
     for (int d : steps) if (lane >= d) s[t] += s[t - d])
SCAN(scan_goto, volatile, int d = 16; again : if (lane >= d) s[t] += s[t - d]; if (d /= 2) goto again)
SCAN(
    scan_between_barriers, , for (int d = 1; d < 32; d *= 2) {
      __syncthreads();
      if (lane >= d) s[t] += s[t - d];
      __syncthreads();
    })

// Each of these leaves 31 - t in out[t].

__global__ void mirror_plain(int* out) {
  __shared__ int s[32];
  s[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = s[31 - threadIdx.x];
}
__global__ void mirror_broadcast(int* out) {
  __shared__ int last;
  if (threadIdx.x == 31) last = 31;
  out[threadIdx.x] = last - threadIdx.x;
}
__global__ void mirror_counted(int* out) {
  __shared__ int counts[2];
  if (threadIdx.x == 0) counts[0] = -1;
  __syncthreads();
  atomicAdd(&counts[0], 1);
  out[threadIdx.x] = counts[0] - threadIdx.x;
}
__global__ void mirror_struct(int* out) {
  __shared__ int4 s[32];
  TID;
  s[t] = make_int4(0, 0, 0, t);
  s[t] = s[31 - t];
  out[t] = s[t].w;
}
__global__ void mirror_last_statement(int* out) {
  struct Box {
    short low, high;
  };
  TID;
  out[t] = t;
  __threadfence_block();
  ((Box*)out)[t] = ((Box*)out)[31 - t];
}
__global__ void mirror_copied(int* out, int bytes) {
  __shared__ int s[32];
  TID;
  s[t] = t;
  __threadfence_block();
  memcpy(&s[t], &s[31 - t], bytes);
  out[t] = s[t];
}

__global__ void active(unsigned* out) {
  TID;
  out[3 * t] = t % 2 ? __activemask() : ~__activemask();
  for (int turn = 0; turn <= t % 4; ++turn) out[3 * t + 1] = __activemask();
  out[3 * t + 2] = __activemask();
}

// out[0] counts the threads that were kept and out[1] the calls of atomicAdd. Their numbers follow.
__global__ void aggregated(int* out) {
  TID;
  if (t % 3 != 0) return;
  const unsigned lanes = __activemask();
  const int leader = __ffs(lanes) - 1;
  int first = 0;
  if (t % 32 == leader) first = atomicAdd(out, __popc(lanes)), atomicAdd(out + 1, 1);
  out[2 + __shfl_sync(lanes, first, leader) + __popc(lanes & ((1u << t % 32) - 1))] = t;
}

__global__ void matched(unsigned* out) {
  TID;
  int all;
  out[3 * t] = __match_any_sync(~0u, double(t % 2));
  out[3 * t + 1] = __match_all_sync(~0u, 7, &all) * all;
  out[3 * t + 2] = __match_all_sync(~0u, t, &all) + all;
}

// Each of these has its threads write their numbers to out[1...], the last thread first.

#define RELAY(name, wait, pass)                   \
  __global__ void name(int* out) {                \
    __shared__ int turn, other;                   \
    TID;                                          \
    if (t == 0) turn = blockDim.x - 1, other = 0; \
    __syncthreads();                              \
    wait;                                         \
    out[++*out] = t;                              \
    pass;                                         \
  }
#define WATCH(x) (*(volatile int*)&x)
RELAY(relay_volatile, while (WATCH(turn) != t), WATCH(turn) = t - 1)
RELAY(slow_relay_two_flags, while (WATCH(other) != 0 || WATCH(turn) != t), WATCH(turn) = t - 1)
RELAY(slow_relay_counting, while (WATCH(turn) != t) atomicAdd(&other, 1), WATCH(turn) = t - 1)
RELAY(slow_relay_fenced, while (turn != t) __threadfence_block(), turn = t - 1)
RELAY(relay_atomic, while (atomicAdd(&turn, 0) != t), atomicSub(&turn, 1))
RELAY(
    relay_swapping,
    for (;;) {
      if (atomicCAS(&turn, t + 0, -1) == t) break;
    },
    atomicExch(&turn, t - 1))

// The warp must come together again after the lock.
__global__ void locked(int* out) {
  __shared__ int lock;
  volatile int* count = out + 96;
  if (threadIdx.x == 0) lock = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1) != 0);
  *count += 1;
  atomicExch(&lock, 0);
  out[threadIdx.x] = *count;
}

// One lane waits on behalf of its warp, for the block's last thread.
__global__ void one_lane_waits(int* out) {
  volatile int* flag = out + 32;
  TID;
  if (t == blockDim.x - 1) {
    for (int i = 0; i < 5000; ++i) flag[1] = i;
    *flag = 1;
  }
  if (t >= 32) return;
  if (t == 0)
    while (*flag == 0);
  out[t] = flag[1];
}

__global__ void traps_in_step(int* out) {
  volatile int* v = out;
  v[threadIdx.x] = 1;
  if (threadIdx.x == 40) __trap();
  v[threadIdx.x] = 2;
}

// The first runs in step, and so must the others, since they meet in variables.
__device__ int first_total, second_total;
__global__ void __launch_bounds__(32) adds_in_step(int*) { WATCH(first_total) += 5; }
__global__ void passes_on(int*) { second_total = first_total; }
__global__ void reads_on(int* out) { *out = second_total; }

// None of these needs its warps in step.

__global__ void fast_local(float* out) {
  volatile float kept = out[threadIdx.x];
  out[threadIdx.x] = kept;
}
__global__ void fast_serial_scan(float* rows, int n) {
  float* row = rows + n * threadIdx.x;
  for (int i = 1; i < n; ++i) row[i] += row[i - 1];
}
__global__ void fast_update(unsigned* most, unsigned value) {
  unsigned old = *most, seen;
  do {
    seen = old;
    old = atomicCAS(most, seen, max(seen, value));
  } while (old != seen);
}
__global__ void fast_histogram(int* bins, const int* values, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(&bins[values[i]], 1);
}
__device__ void meet() { __syncthreads(); }
__global__ void turns_tiles(float* c, const float* a, int n) {
  __shared__ float tile[16][17];
  const int x = threadIdx.x, y = threadIdx.y;
  for (int k = 0; k < n; k += 16) {
    tile[y][x] = a[y * n + k + x];
    meet();
    for (int i = 0; i < 16; ++i) c[y * n + x] += tile[y][i] * tile[x][i];
    meet();
  }
}
__global__ void turns_tree(int* out) {
  extern __shared__ int s[];
  TID;
  s[t] = out[t];
  for (int d = blockDim.x / 2; d > 0; d /= 2) {
    __syncthreads();
    if (t < d) s[t] += s[t + d];
  }
  if (t == 0) *out = s[0];
}
__global__ void turns_stencil(int* out, const int* in) {
  __shared__ int s[34];
  TID;
  s[t + 1] = in[t + 1];
  if (t < 1) s[t] = in[t], s[t + 33] = in[t + 33];
  __syncthreads();
  out[t] = s[t] + s[t + 1] + s[t + 2];
}
__global__ void turns_sort(int* out, int j) {
  __shared__ int s[64];
  const int t = threadIdx.x, other = t ^ j;
  s[t] = out[t];
  __syncthreads();
  if (other > t && s[t] > s[other]) {
    const int kept = s[t];
    s[t] = s[other];
    s[other] = kept;
  }
  __syncthreads();
  out[t] = s[t];
}
__global__ void turns_lock(int* lock) {
  while (atomicCAS(lock, 0, 1) != 0);
  lock[1] += 1;
  __threadfence();
  atomicExch(lock, 0);
}
