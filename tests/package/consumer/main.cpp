#include <abreast/abreast.hpp>
#include <iostream>

#include "embedded/answer.hpp"

int main() {
  const auto answer = abreast::kernel(embedded::answer(), "answer<int>");
  const auto out = abreast::empty<int>(2);
  {
    const abreast::Concurrent scope;
    answer[{1, 1}](out.slice(0, 1));
    answer[{1, 1}](out.slice(1, 2));
  }
  for (const int value : out.to_vector()) std::cout << value << ' ';
  std::cout << "in " << abreast::counters().batches << " batch";
}
