#include "watch/words.hpp"

namespace abreast::detail::watch {

void Words::read(const Operation& operation) {
  operation_ = operation;
  const auto take = [&](std::initializer_list<const void*> addresses) {
    const auto given = std::as_bytes(std::span(addresses));
    bytes_.assign(given.begin(), given.end());
  };
  std::visit(Overloaded{[&](const Launch& launch) {
                          bytes_.assign(launch.arguments.begin(), launch.arguments.end());
                        },
                        [&](const Copy& copy) { take({copy.to, copy.from}); },
                        [&](const Fill& fill) { take({fill.to}); }, [&](const auto&) { bytes_.clear(); }},
             operation);
}

Operation Words::written() const {
  Operation operation = operation_;
  const auto address = [&](std::uint32_t word) { return reinterpret_cast<void*>(at(word * size_of_one)); };
  std::visit(Overloaded{[&](Launch& launch) { launch.arguments = bytes_; },
                        [&](Copy& copy) { copy = {address(0), address(1), copy.bytes}; },
                        [&](Fill& fill) { fill.to = address(0); }, [](auto&) {}},
             operation);
  return operation;
}

}  // namespace abreast::detail::watch
