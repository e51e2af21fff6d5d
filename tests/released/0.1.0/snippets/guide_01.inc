auto a = ab::array(std::vector<float>{5, 6, 7, 8});  // a copy, in device memory
ab::copy(a.slice(0, 2), x.slice(2, 4));              // slices share the memory
auto staging = ab::pinned<float>(4);
ab::copy(staging, a);
assert(staging.host()[0] == 3);                      // waits for that copy
assert(a.to_vector() == std::vector<float>{3, 4, 7, 8});
