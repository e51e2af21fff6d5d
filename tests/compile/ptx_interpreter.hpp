#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <span>
#include <stdexcept>
#include <string>

#include "ptx/module.hpp"

namespace abreast::detail::ptx {

/// Runs one thread of a kernel that only moves integers, such as a twin's prologue, with no GPU. It throws on
/// an unknown instruction, a register that was never set, and a load that is misaligned or out of bounds.
class Interpreter {
 public:
  std::map<std::string, std::uint64_t> registers;

  Interpreter(const Function& kernel, std::span<const std::byte> parameter, std::uint32_t block)
      : kernel_(kernel), parameter_(parameter) {
    registers[std::string(kernel.parameters.at(0).name)] = 0;
    registers["%ctaid.x"] = block;
    for (std::size_t next = 0; kernel.statements.at(next).opcode != "ret";) {
      const Statement& statement = kernel.statements[next++];
      if (statement.is_declaration() || (!statement.guard.empty() && !value(statement.guard.back().text)))
        continue;
      if (statement.opcode == "bra") {
        next = statement_after(statement.operands[0]);
      } else {
        registers[std::string(statement.operands[0].text)] = result(statement);
      }
    }
  }

 private:
  std::uint64_t value(std::string_view text) const {
    const std::string name(text);
    return name[0] >= '0' && name[0] <= '9' ? std::stoull(name) : registers.at(name);
  }

  std::size_t statement_after(const Token& label) const {
    const Token* place = kernel_.body.data();
    while (place[0].text != label.text || place[1] != ":") ++place;
    const auto follows = [&](const Statement& each) { return each.opcode.data() > place->begin(); };
    return static_cast<std::size_t>(std::ranges::find_if(kernel_.statements, follows) -
                                    kernel_.statements.begin());
  }

  std::uint64_t load(std::uint64_t address, std::size_t size) const {
    if (address % size != 0 || address + size > parameter_.size()) throw std::out_of_range("a bad load");
    std::uint64_t loaded = 0;
    std::memcpy(&loaded, &parameter_[address], size);
    return loaded;
  }

  std::uint64_t result(const Statement& statement) const {
    std::vector<std::uint64_t> in;
    for (const Token& token : statement.operands.subspan(1)) {
      if (token.kind == Token::Kind::sign || token == ".x") continue;
      in.push_back(value(token == "%ctaid" ? "%ctaid.x" : token.text));
    }
    in.resize(3);
    const std::size_t bits = std::stoul(std::string(statement.modifiers.back().text.substr(2)));
    const std::uint64_t mask = bits == 64 ? ~0ULL : (1ULL << bits) - 1;
    const std::string_view opcode = statement.opcode;
    const Token& how = statement.modifiers.front();
    if (opcode == "ld" && how == ".param") return load(in[0] + in[1], bits / 8);
    if (opcode == "mov") return in[0];
    if (opcode == "add") return (in[0] + in[1]) & mask;
    if (opcode == "sub") return (in[0] - in[1]) & mask;
    if (opcode == "mul" && how == ".lo") return (in[0] * in[1]) & mask;
    if (opcode == "mad" && how == ".wide") return in[0] * in[1] + in[2];
    if (opcode == "div") return in[0] / in[1];
    if (opcode == "shr") return in[0] >> in[1];
    if (opcode == "selp") return in[2] ? in[0] : in[1];
    if (opcode == "setp" && how == ".eq") return in[0] == in[1];
    if (opcode == "setp" && how == ".lt") return in[0] < in[1];
    if (opcode == "setp" && how == ".le") return in[0] <= in[1];
    if (opcode == "setp" && how == ".gt") return in[0] > in[1];
    throw std::invalid_argument("cannot run " + std::string(opcode));
  }

  const Function& kernel_;
  std::span<const std::byte> parameter_;
};

}  // namespace abreast::detail::ptx
