// A node's values are `width` words, side by side. In a buffer each node has `stride` words, and this field's
// start at `offset`. Each kernel takes its words' type as an argument, so that one loaded kernel serves every
// array.

#define FOR_EACH(i, count)                                                     \
  for (long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x; i < (count); \
       i += 1LL * gridDim.x * blockDim.x)

struct alignas(16) WideWord {
  unsigned long long low, high;
};

// Dividing 64-bit numbers is slow.
__device__ long long node_of(long long word, int width) { return width == 1 ? word : word / width; }

// Without `nodes`, they are those that follow the word `start`.
struct Layout {
  const long long* nodes;
  long long start, words;
  int width, stride, offset;
};

template <class Word, bool Gathers>
__device__ void move_words(void* to, const void* from, Layout layout) {
  FOR_EACH(i, layout.words) {
    const long long node = node_of(i, layout.width);
    const long long part = i - node * layout.width;
    const long long packed = node * layout.stride + layout.offset + part;
    const long long spread =
        layout.nodes != nullptr ? layout.nodes[node] * layout.width + part : layout.start + i;
    static_cast<Word*>(to)[Gathers ? packed : spread] =
        static_cast<const Word*>(from)[Gathers ? spread : packed];
  }
}

template <bool Gathers>
__device__ void move_any(void* to, const void* from, Layout layout, int word_bytes) {
  if (word_bytes == 16) move_words<WideWord, Gathers>(to, from, layout);
  if (word_bytes == 8) move_words<unsigned long long, Gathers>(to, from, layout);
  if (word_bytes == 4) move_words<unsigned, Gathers>(to, from, layout);
  if (word_bytes == 2) move_words<unsigned short, Gathers>(to, from, layout);
  if (word_bytes == 1) move_words<unsigned char, Gathers>(to, from, layout);
}

// With few registers, their blocks fit beside those of a kernel that is running.
__global__ void __launch_bounds__(256, 8)
    pack(const void* x, void* buffer, const long long* nodes, long long start, long long words, int width,
         int stride, int offset, int word_bytes) {
  move_any<true>(buffer, x, {nodes, start, words, width, stride, offset}, word_bytes);
}

__global__ void __launch_bounds__(256, 8)
    unpack(void* x, const void* buffer, const long long* nodes, long long start, long long words, int width,
           int stride, int offset, int word_bytes) {
  move_any<false>(x, buffer, {nodes, start, words, width, stride, offset}, word_bytes);
}

// One thread makes all of a value's additions, in a fixed order, so the sum is the same in every run.
template <class Word>
__device__ void add_words(void* x, const void* buffer, const long long* starts, const long long* places,
                          Layout layout) {
  FOR_EACH(i, layout.words) {
    const long long node = node_of(i, layout.width);
    const long long part = i - node * layout.width;
    Word& total = static_cast<Word*>(x)[layout.nodes[node] * layout.width + part];
    for (long long each = starts[node]; each < starts[node + 1]; ++each)
      total += static_cast<const Word*>(buffer)[places[each] * layout.stride + layout.offset + part];
  }
}

__global__ void add(void* x, const void* buffer, const long long* nodes, const long long* starts,
                    const long long* places, long long words, int width, int stride, int offset,
                    int word_bytes, bool is_real) {
  const Layout layout{nodes, 0, words, width, stride, offset};
  if (is_real && word_bytes == 8) add_words<double>(x, buffer, starts, places, layout);
  if (is_real && word_bytes == 4) add_words<float>(x, buffer, starts, places, layout);
  if (!is_real && word_bytes == 8) add_words<unsigned long long>(x, buffer, starts, places, layout);
  if (!is_real && word_bytes == 4) add_words<unsigned>(x, buffer, starts, places, layout);
  if (word_bytes == 2) add_words<unsigned short>(x, buffer, starts, places, layout);
  if (word_bytes == 1) add_words<unsigned char>(x, buffer, starts, places, layout);
}
