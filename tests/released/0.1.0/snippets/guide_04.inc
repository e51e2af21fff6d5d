auto k = ab::param(1.0F);
auto now = ab::param(x);
auto next = ab::param(y);
ab::Plan plan = ab::record([&] { add[{1, 4}](next, now, k); });

for (int step = 1; step <= 2; ++step) {
  k.set(static_cast<float>(step));
  plan.run();
  now.swap_values(next);
}
assert(now.value().to_vector() == std::vector<float>{3, 6, 9, 12});
std::cout << plan;  // lanes, batches, and the argument behind each wait
