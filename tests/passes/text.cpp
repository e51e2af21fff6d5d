#include "text.hpp"

#include <map>
#include <sstream>
#include <stdexcept>

#include "program/printing.hpp"

namespace abreast::detail {
namespace {

struct NamedKernel final : DeviceKernel {
  std::uint64_t resident_blocks(Dim3 /*block*/, std::uint32_t /*shared_bytes*/) const override { return 1; }
};

const DeviceKernel* kernel_named(const std::string& name) {
  static std::map<std::string, NamedKernel> kernels;
  NamedKernel& kernel = kernels[name];
  kernel.own_name = name;
  kernel.batch_capacity = name == "plain" ? 0 : 100;
  kernel.batch_max_threads = 512;
  kernel.description.symbol = name;
  kernel.description.signature.size = name == "large" ? 1000 : 0;
  kernel.fusability.block = name == "plain"   ? Fusability::Block::none
                            : name == "meets" ? Fusability::Block::own
                                              : Fusability::Block::any;
  return &kernel;
}

template <class Value>
Value read(std::istream& in) {
  Value value{};
  if (!(in >> value)) throw std::invalid_argument("A program's line ends too soon.");
  return value;
}

Dim3 read_shape(std::istream& in) {
  Dim3 shape{read<std::uint32_t>(in)};
  if (in.get() != 'x') return shape;
  shape.y = read<std::uint32_t>(in);
  in.get();
  return shape;
}

Operation operation_of(const std::string& word) {
  static const std::map<std::string, Operation> kinds{
      {"join", Join{}}, {"copy", Copy{}}, {"host", HostTask{}}, {"callback", Callback{}}};
  const std::size_t bracket = word.find('[');
  if (bracket == std::string::npos) return kinds.at(word);
  std::istringstream shapes(word.substr(bracket + 1));
  return Launch{kernel_named(word.substr(0, bracket)), read_shape(shapes), read_shape(shapes)};
}

void add_line(Program& program, std::istream& in) {
  read<std::string>(in);
  Node node{.operation = operation_of(read<std::string>(in))};
  std::vector<Access> accesses;
  std::vector<Edge> edges;
  for (std::string word; in >> word;) {
    if (word == "takes" || word == "delay") {
      (word == "takes" ? node.duration_us : node.delay_us) = read<float>(in);
    } else if (word == "untimed") {
      node.duration_us = unmeasured;
    } else if (word == "whole") {
      std::get<Launch>(node.operation).cooperative = true;
    } else if (word == "urgent" || word == "lent") {
      node.priority = word == "lent" ? Priority::lent : Priority::urgent;
    } else if (word == "barrier") {
      node.barrier = true;
    } else if (word == "reads" || word == "writes") {
      accesses.push_back({{read<std::uintptr_t>(in), read<std::uintptr_t>(in.ignore())}, word == "writes"});
    } else if (word == "after") {
      edges.push_back({read<std::uint32_t>(in)});
    } else if (word == "part") {
      node.part = read<std::uint32_t>(in);
    } else {
      throw std::invalid_argument("A program has no word " + word + ".");
    }
  }
  program.add(node, {}, accesses);
  for (const Edge edge : edges) program.follow(edge);
}

}  // namespace

Program parse(std::string_view text) {
  Program program;
  std::istringstream lines(tidy(text));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    add_line(program, words);
  }
  return program;
}

std::string text_of(const Program& program) { return (std::ostringstream() << program).str(); }

std::string tidy(std::string_view text) {
  std::istringstream lines{std::string(text)};
  std::string tidied;
  for (std::string line; std::getline(lines >> std::ws, line);) tidied += line + '\n';
  return tidied;
}

}  // namespace abreast::detail
