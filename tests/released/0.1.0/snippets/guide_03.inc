ab::Task last;
{
  ab::Concurrent scope;
  for (std::size_t i = 0; i < 4; ++i) last = add[{1, 1}](y.slice(i, i + 1), x, 10);
}
ab::wait(last, y);  // tasks, arrays, or ranges of them
assert(last.done());
