// A node's values are `width` words, side by side. Each kernel takes its words' type as an argument, so that
// one loaded kernel serves every array.

#define FOR_EACH(i, count)                                                     \
  for (long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x; i < (count); \
       i += 1LL * gridDim.x * blockDim.x)

// Dividing 64-bit numbers is slow.
__device__ long long node_of(long long word, int width) { return width == 1 ? word : word / width; }

template <class Word, bool Gathers>
__device__ void move_words(void* to, const void* from, const long long* nodes, long long count, int width) {
  FOR_EACH(packed, count * width) {
    const long long node = node_of(packed, width);
    const long long spread = packed + (nodes[node] - node) * width;
    static_cast<Word*>(to)[Gathers ? packed : spread] =
        static_cast<const Word*>(from)[Gathers ? spread : packed];
  }
}

template <bool Gathers>
__device__ void move_any(void* to, const void* from, const long long* nodes, long long count, int width,
                         int word_bytes) {
  if (word_bytes == 8) move_words<unsigned long long, Gathers>(to, from, nodes, count, width);
  if (word_bytes == 4) move_words<unsigned, Gathers>(to, from, nodes, count, width);
  if (word_bytes == 2) move_words<unsigned short, Gathers>(to, from, nodes, count, width);
  if (word_bytes == 1) move_words<unsigned char, Gathers>(to, from, nodes, count, width);
}

__global__ void pack(void* buffer, const void* x, const long long* nodes, long long count, int width,
                     int word_bytes) {
  move_any<true>(buffer, x, nodes, count, width, word_bytes);
}

__global__ void unpack(void* x, const void* buffer, const long long* nodes, long long count, int width,
                       int word_bytes) {
  move_any<false>(x, buffer, nodes, count, width, word_bytes);
}

// One thread makes all of a value's additions, in a fixed order, so the sum is the same in every run.
template <class Word>
__device__ void add_words(void* x, const void* buffer, const long long* nodes, const long long* starts,
                          const long long* places, long long count, int width) {
  FOR_EACH(i, count * width) {
    const long long node = node_of(i, width);
    const long long part = i - node * width;
    Word& total = static_cast<Word*>(x)[nodes[node] * width + part];
    for (long long each = starts[node]; each < starts[node + 1]; ++each)
      total += static_cast<const Word*>(buffer)[places[each] * width + part];
  }
}

__global__ void add(void* x, const void* buffer, const long long* nodes, const long long* starts,
                    const long long* places, long long count, int width, int word_bytes, bool is_real) {
  if (is_real && word_bytes == 8) add_words<double>(x, buffer, nodes, starts, places, count, width);
  if (is_real && word_bytes == 4) add_words<float>(x, buffer, nodes, starts, places, count, width);
  if (!is_real && word_bytes == 8)
    add_words<unsigned long long>(x, buffer, nodes, starts, places, count, width);
  if (!is_real && word_bytes == 4) add_words<unsigned>(x, buffer, nodes, starts, places, count, width);
  if (word_bytes == 2) add_words<unsigned short>(x, buffer, nodes, starts, places, count, width);
  if (word_bytes == 1) add_words<unsigned char>(x, buffer, nodes, starts, places, count, width);
}
