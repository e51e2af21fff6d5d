#include "ptx/flow_reader.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <deque>
#include <utility>

#include "ptx/names.hpp"

namespace abreast::detail::ptx {
namespace {

using Id = ValueFlow::Id;
using Operands = boost::container::small_vector<Tokens, 4>;

// Each call gets its own copy of a function, so that callers' pointers stay apart. Past these, calls share
// one.
constexpr std::size_t deepest_copy = 16;
constexpr std::size_t most_copied_statements = 200'000;

// These give at most a yes or a no about their operands.
constexpr std::string_view tests = "setp set testp isspacep vote match";
constexpr std::string_view keeps_bases = "sub subc and or xor not min max prmt lop3 shfl mapa slct";
constexpr std::string_view computes =
    "mul mul24 mad24 madc fma cvt shl shr shf div rem abs neg bfe bfi bfind bmsk brev clz cnot copysign cos "
    "sin ex2 "
    "lg2 rcp rsqrt sqrt tanh dp2a dp4a fns popc sad szext redux mma movmatrix activemask elect createpolicy "
    "getctarank istypep vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 "
    "vmin vmin2 "
    "vmin4 vset vset2 vset4 vshl vshr vsub vsub2 vsub4";
constexpr std::string_view moves_no_value =
    "bra brx ret exit trap brkpt membar fence nanosleep pmevent griddepcontrol setmaxnreg stackrestore "
    "prefetch "
    "prefetchu applypriority";
// Their handles say nothing of the memory behind them.
constexpr std::string_view uses_textures = "tex tld4 txq suld suq sust sured";

Operands split(Tokens tokens) {
  Operands operands;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    depth += static_cast<int>(is_one_of(tokens[at].text, "( [ {")) -
             static_cast<int>(is_one_of(tokens[at].text, ") ] }"));
    if (tokens[at] != "," || depth != 0) continue;
    operands.push_back(tokens.subspan(start, at - start));
    start = at + 1;
  }
  operands.push_back(tokens.subspan(start));
  return operands;
}

Operands inside(Tokens operand) {
  const bool is_list = operand.size() > 1 && is_one_of(operand.front().text, "( {");
  if (is_list && operand.size() == 2) return {};
  return split(is_list ? operand.subspan(1, operand.size() - 2) : operand);
}

bool is_address(Tokens operand) { return contains(operand, "["); }

// A copy names its destination's space, and then its source's.
Space space_of(const Statement& statement, std::size_t which = 0) {
  for (const Token& modifier : statement.modifiers) {
    const std::string_view space = modifier.text.substr(0, modifier.text.find(':'));
    if (!is_one_of(space, ".global .const .local .shared .param") || which-- != 0) continue;
    if (space == ".local") return Space::stack;
    if (space == ".shared") return Space::shared;
    return space == ".param" ? Space::parameters : Space::global;
  }
  return Space::generic;
}

struct Instance {
  const Function* function = nullptr;
  const Instance* caller = nullptr;
  std::size_t depth = 0;
  Names names;
  std::vector<Named> results{};
  std::vector<Named> parameters{};
};

class FlowReader {
 public:
  FlowReader(const Module& module, const Given& given, ValueFlow& flow)
      : module_(module), given_(given), flow_(flow) {}

  Accesses read(const Function& kernel) && {
    Instance& first = instances_.emplace_back(Instance{&kernel, nullptr, 0, Names(flow_)});
    for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
      const KernelParameter& parameter = kernel.parameters[index];
      first.names.bind(parameter.name, {Named::Kind::parameter, given_.first_words[index],
                                        std::max(1U, (parameter.size + 7) / 8)});
    }
    // NOLINTNEXTLINE(modernize-loop-convert): calls add to it
    for (std::size_t next = 0; next < instances_.size(); ++next) {
      at_ = &instances_[next];
      for (const Statement& statement : at_->function->statements) read_statement(statement);
    }
    for (const ParameterLoad& load : through_registers_) {
      const auto sole = holds_parameter_.find(load.address);
      const bool is_known = sole != holds_parameter_.end() && definitions_[load.address] == 1;
      is_known ? copy_words(load.to, sole->second, load.offset, load.bytes, true)
               : flow_.load(load.to, load.address, Space::parameters);
    }
    return std::move(found_);
  }

 private:
  struct ParameterLoad {
    Id to = 0;
    Id address = 0;
    std::optional<std::uint32_t> offset;
    std::uint32_t bytes = 0;
  };

  Id value_of_name(std::string_view name) {
    if (const std::optional<Named> named = at_->names.find(name))
      return named->kind == Named::Kind::parameter ? address_of(*named) : named->first;
    if (name.starts_with("%envreg")) return cudas_own_;
    const auto variable = given_.variables.find(module_.variable(name));
    return variable != given_.variables.end() ? variable->second : ValueFlow::constant;
  }

  // A device function's parameter is then kept on the stack, where it may be changed.
  Id address_of(Named parameter) {
    const bool is_given = parameter.first < first_own_;
    const auto [place, is_new] = addresses_.try_emplace(parameter.first, is_given ? parameters_ : stack_);
    for (Id word = parameter.first; is_new && word < parameter.first + parameter.count; ++word) {
      flow_.copy(is_given ? parameters : stack, word);
      if (is_given) continue;
      flow_.copy(parameters, word);
      flow_.load(word, stack_, Space::stack);
    }
    return place->second;
  }

  // Names are added in an address, and are alternatives in a vector.
  Id value(Tokens operand) {
    std::optional<Id> all;
    for (const Token& token : operand) {
      if (token.kind != Token::Kind::name) continue;
      const Id next = value_of_name(token.text);
      if (!all) {
        all = next;
        continue;
      }
      const Id both = flow_.add();
      flow_.copy(both, *all);
      flow_.copy(both, next);
      all = both;
    }
    return all.value_or(ValueFlow::constant);
  }

  // What is given to it goes to every register that the operand names.
  Id destination(Tokens operand) {
    boost::container::small_vector<Id, 4> registers;
    for (const Token& token : operand) {
      const auto named = token.kind == Token::Kind::name ? at_->names.find(token.text) : std::nullopt;
      if (!named || named->kind != Named::Kind::in_register) continue;
      registers.push_back(named->first);
      ++definitions_[named->first];
    }
    if (registers.size() == 1) return registers.front();
    const Id all = flow_.add();
    for (const Id each : registers) flow_.copy(each, all);
    return all;
  }

  void read_statement(const Statement& statement) {
    at_->names.go_to(statement);
    const std::string_view opcode = statement.opcode;
    if (statement.is_declaration()) {
      at_->names.declare(
          {statement.modifiers.data() - 1, statement.operands.data() + statement.operands.size()});
      return;
    }
    if (statement.operands.empty() || is_one_of(opcode, moves_no_value)) return;
    const Operands operands = split(statement.operands);
    if (opcode == "call") return read_call(operands);
    if (is_one_of(opcode, uses_textures)) return read_unseen(operands);
    if (is_address(statement.operands) && opcode != "createpolicy" ? read_access(statement, operands)
                                                                   : read_arithmetic(statement, operands))
      return;
    read_unseen(operands);
    if (is_address(statement.operands)) found_.writes.push_back({ValueFlow::constant, Space::global});
  }

  // Anything may be done with its operands.
  void read_unseen(const Operands& operands) {
    found_.is_partial = true;
    for (const Tokens operand : operands) flow_.copy(ValueFlow::escaped, value(operand));
    if (!is_address(operands.front())) flow_.copy(destination(operands.front()), ValueFlow::data);
  }

  bool read_arithmetic(const Statement& statement, const Operands& operands) {
    const std::string_view opcode = statement.opcode;
    if (is_one_of(opcode, "bar barrier cp") && !contains(statement.modifiers, ".red")) return true;
    const Id to = destination(operands.front());
    boost::container::small_vector<Id, 4> from;
    for (std::size_t index = 1; index < operands.size(); ++index) from.push_back(value(operands[index]));
    const auto copy_all = [&] { std::ranges::for_each(from, [&](Id each) { flow_.copy(to, each); }); };
    const auto mix_all = [&](Id into) {
      std::ranges::for_each(from, [&](Id each) { flow_.mix(into, each); });
    };

    if (opcode == "mov" && from.size() == 1) {
      const auto named = operands[1].size() == 1 ? at_->names.find(operands[1].front().text) : std::nullopt;
      if (named && named->kind == Named::Kind::parameter && named->first < first_own_)
        holds_parameter_[to] = *named;
      copy_all();
    } else if (opcode == "selp" && from.size() == 3) {
      from.pop_back();
      copy_all();
    } else if (is_one_of(opcode, "add addc") && from.size() == 2) {
      flow_.sum(to, from[0], from[1]);
    } else if (opcode == "mad" && from.size() == 3) {
      const Id product = flow_.add();
      const Id addend = from.back();
      from.pop_back();
      mix_all(product);
      flow_.sum(to, product, addend);
    } else if (opcode == "cvta" && from.size() == 1) {
      read_conversion(statement, to, from[0]);
    } else if (is_one_of(opcode, "alloca stacksave")) {
      flow_.copy(to, stack_);
    } else if (is_one_of(opcode, keeps_bases)) {
      copy_all();
      flow_.copy(to, ValueFlow::constant);
    } else if (is_one_of(opcode, tests) || is_one_of(opcode, "bar barrier")) {
      flow_.copy(to, ValueFlow::constant);
    } else if (is_one_of(opcode, computes) || is_one_of(opcode, "wmma wgmma")) {
      mix_all(to);
      flow_.copy(to, ValueFlow::constant);
      if (opcode == "wgmma") flow_.mix(to, shared);
    } else {
      return false;
    }
    return true;
  }

  void read_conversion(const Statement& statement, Id to, Id from) {
    const Space space = space_of(statement);
    if (space == Space::stack || space == Space::shared || space == Space::parameters) {
      const Id offset = flow_.add();
      flow_.mix(offset, from);
      flow_.sum(to, offset, space == Space::stack ? stack_ : space == Space::shared ? shared_ : parameters_);
    } else if (from == ValueFlow::constant) {
      flow_.copy(to, from);
    } else {
      flow_.vouch(to, from);
      found_.vouched.push_back(from);
    }
  }

  bool read_access(const Statement& statement, const Operands& operands) {
    const std::string_view opcode = statement.opcode;
    const auto has = [&](std::string_view modifier) { return contains(statement.modifiers, modifier); };
    const bool is_load = is_one_of(opcode, "ld ldu ldmatrix") || (opcode == "wmma" && has(".load"));
    const bool is_store = is_one_of(opcode, "st stmatrix red discard wmma atom mbarrier");
    if (opcode == "cp" ? has(".tensor") : !is_load && !is_store) return false;
    Space space = space_of(statement);
    if (space == Space::parameters && operands.size() == 2 && read_parameter(statement, operands, is_load))
      return true;

    boost::container::small_vector<Id, 3> addresses;
    const Id stored = flow_.add();
    for (const Tokens& operand : operands) {
      if (is_address(operand)) {
        addresses.push_back(value(operand));
      } else if (&operand != &operands.front() && !is_load && opcode != "cp") {
        flow_.copy(stored, value(operand));
      }
    }
    const bool is_copy = opcode == "cp" && addresses.size() > 1;
    if (is_copy || is_load || has(".prefetch") || !is_address(operands.front())) {
      const Accesses::Access source{addresses[is_copy ? 1 : 0], is_copy ? space_of(statement, 1) : space};
      flow_.load(is_copy ? stored : destination(is_address(operands.front()) ? Tokens() : operands.front()),
                 source.address, source.space);
      found_.reads.push_back(source);
      if (is_load || has(".prefetch")) return true;
      if (is_copy) addresses.erase(addresses.begin() + 1);
    }
    // A further address is that of a barrier, in shared memory.
    for (const Id address : addresses) {
      flow_.store(address, stored, space);
      found_.writes.push_back({address, std::exchange(space, Space::shared)});
    }
    return true;
  }

  // For `[name]`, `[name+8]` and the same with a register.
  bool read_parameter(const Statement& statement, const Operands& operands, bool is_load) {
    const Tokens address = operands[is_load ? 1 : 0];
    const auto named =
        address.size() > 2 && address[0] == "[" ? at_->names.find(address[1].text) : std::nullopt;
    if (!named || (named->kind != Named::Kind::parameter && !is_load)) return false;
    std::optional<std::uint32_t> offset;
    if (address.size() == 3) offset = 0;
    if (address.size() == 5 && address[2] == "+" && address[3].kind == Token::Kind::number)
      offset = value_of(address[3].text);

    const std::uint32_t bytes = type_size(statement.modifiers.back().text);
    const Operands elements = inside(operands[is_load ? 0 : 1]);
    // One register may hold a whole vector.
    const auto is_vector = [](const Token& each) { return is_one_of(each.text, ".v2 .v4 .v8"); };
    if (bytes == 0 || (elements.size() == 1 && std::ranges::any_of(statement.modifiers, is_vector)))
      offset.reset();
    for (const Tokens element : elements) {
      if (named->kind == Named::Kind::parameter) {
        copy_words(is_load ? destination(element) : value(element), *named, offset, bytes, is_load);
      } else {
        through_registers_.push_back({destination(element), named->first, offset, bytes});
      }
      if (offset) *offset += bytes;
    }
    return true;
  }

  void copy_words(Id value, Named parameter, std::optional<std::uint32_t> offset, std::uint32_t bytes,
                  bool is_load) {
    const std::uint32_t last = parameter.count - 1;
    const std::uint32_t end = offset ? std::min((*offset + bytes - 1) / 8, last) : last;
    for (std::uint32_t word = offset ? std::min(*offset / 8, last) : 0; word <= end; ++word)
      is_load ? flow_.copy(value, parameter.first + word) : flow_.copy(parameter.first + word, value);
  }

  std::vector<Named> passed(Tokens list, bool are_results) {
    std::vector<Named> all;
    for (const Tokens each : inside(list)) {
      const auto named = each.size() == 1 ? at_->names.find(each.front().text) : std::nullopt;
      const bool is_parameter = named && named->kind == Named::Kind::parameter;
      all.push_back(is_parameter ? *named : Named{.first = are_results ? destination(each) : value(each)});
    }
    return all;
  }

  void pass(Named to, Named from) {
    const bool is_word_for_word = to.count == from.count;
    const Id all = is_word_for_word ? 0 : flow_.add();
    for (std::uint32_t word = 0; word < from.count; ++word)
      flow_.copy(is_word_for_word ? to.first + word : all, from.first + word);
    for (std::uint32_t word = 0; word < to.count && !is_word_for_word; ++word)
      flow_.copy(to.first + word, all);
  }

  void read_call(const Operands& operands) {
    const auto is_list = [&](std::size_t at) { return at < operands.size() && contains(operands[at], "("); };
    const std::size_t target = is_list(0) ? 1 : 0;
    const std::vector<Named> results = target == 1 ? passed(operands[0], true) : std::vector<Named>();
    const std::vector<Named> arguments =
        is_list(target + 1) ? passed(operands[target + 1], false) : std::vector<Named>();
    const bool is_direct = operands.size() == target + 1 + static_cast<std::size_t>(is_list(target + 1)) &&
                           operands[target].size() == 1 && !at_->names.find(operands[target].front().text);
    const Function* function = is_direct ? module_.function(operands[target].front().text) : nullptr;
    if (function != nullptr && !function->body.empty()) {
      const Instance& callee = instance_of(*function);
      if (callee.parameters.size() == arguments.size() && callee.results.size() == results.size()) {
        for (std::size_t index = 0; index < arguments.size(); ++index)
          pass(callee.parameters[index], arguments[index]);
        for (std::size_t index = 0; index < results.size(); ++index)
          pass(results[index], callee.results[index]);
        return;
      }
    }
    read_outside_call(function != nullptr && function->body.empty() ? function->name->text : "", results,
                      arguments);
  }

  void read_outside_call(std::string_view name, std::span<const Named> results,
                         std::span<const Named> arguments) {
    const bool prints = is_one_of(name, "vprintf __assertfail");
    const bool is_cudas = is_one_of(name, "malloc free") || name.starts_with("cudaCG");
    found_.prints = found_.prints || prints;
    found_.is_partial = found_.is_partial || (!prints && !is_cudas);
    for (const Named argument : arguments) pass({.first = prints ? Id{stack} : ValueFlow::escaped}, argument);
    const Id result = prints ? ValueFlow::constant : is_cudas ? cudas_own_ : ValueFlow::data;
    for (const Named each : results) pass(each, {.first = result});
  }

  const Instance& instance_of(const Function& function) {
    bool is_shared =
        at_->depth >= deepest_copy || statements_ + function.statements.size() > most_copied_statements;
    for (const Instance* each = at_; each != nullptr && !is_shared; each = each->caller)
      is_shared = each->function == &function;
    if (const auto known = shared_instances_.find(&function); is_shared && known != shared_instances_.end())
      return *known->second;

    statements_ += function.statements.size() + function.heading.size();
    Instance& made = instances_.emplace_back(Instance{&function, at_, at_->depth + 1, Names(flow_)});
    made.results = made.names.declare(function.result_list);
    made.parameters = made.names.declare(function.parameter_list);
    if (!is_shared) return made;
    for (const Named parameter : made.parameters)
      pass(parameter, {.first = flow_.add({Origins().set(merged)})});
    return *(shared_instances_[&function] = &made);
  }

  const Module& module_;
  const Given& given_;
  ValueFlow& flow_;
  Id first_own_ = flow_.add();  // the given values come before it
  Id stack_ = flow_.add_origin(stack, true);
  Id shared_ = flow_.add_origin(shared, true);
  Id parameters_ = flow_.add_origin(parameters, true);
  Id cudas_own_ = flow_.add_origin(cudas_own, true);

  Accesses found_;
  std::deque<Instance> instances_;
  std::unordered_map<const Function*, const Instance*> shared_instances_;
  std::size_t statements_ = 0;
  Instance* at_ = nullptr;

  // NVVM reads a struct's members through a register that holds the parameter's address.
  std::unordered_map<Id, Id> addresses_;
  std::unordered_map<Id, Named> holds_parameter_;
  std::unordered_map<Id, std::uint32_t> definitions_;
  std::vector<ParameterLoad> through_registers_;
};

}  // namespace

Accesses read_flow(const Module& module, const Function& kernel, const Given& given, ValueFlow& flow) {
  return FlowReader(module, given, flow).read(kernel);
}

}  // namespace abreast::detail::ptx
