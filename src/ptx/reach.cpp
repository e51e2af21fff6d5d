#include "ptx/reach.hpp"

#include <algorithm>
#include <initializer_list>
#include <unordered_set>
#include <utility>

#include "system/symbols.hpp"

namespace abreast::detail::ptx {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

class Search {
 public:
  explicit Search(const Module& module) : module_(module) {}

  Reach from(const Function& kernel) && {
    add(&kernel);
    std::size_t next_function = 0;
    std::size_t next_variable = 0;
    while (next_function < reach_.functions.size() || next_variable < reach_.variables.size()) {
      if (next_function < reach_.functions.size()) {
        follow(*reach_.functions[next_function++]);
      } else {
        follow(reach_.variables[next_variable++]->whole, {});
      }
    }
    return std::move(reach_);
  }

 private:
  void add(const Function* function) {
    if (function && seen_.insert(function).second) reach_.functions.push_back(function);
  }

  void follow(Tokens tokens, Tokens own_parameters) {
    for (const Token& token : tokens) {
      if (token.kind != Token::Kind::name) continue;
      const Function* function = module_.function(token.text);
      const Variable* variable = module_.variable(token.text);
      if ((!function && !variable) || contains(own_parameters, token.text)) continue;
      add(function);
      if (variable && seen_.insert(variable).second) reach_.variables.push_back(variable);
    }
  }

  void follow(const Function& function) {
    for (const Statement& statement : function.statements) {
      follow(statement.operands, function.parameter_list);
      if (statement.opcode == "call" && !parse_call(statement).direct) add_pointed_to_functions();
    }
    // With no body and no .extern, it is an alias of another.
    if (!function.body.empty() || contains(function.heading, ".extern")) return;
    for (const Function& other : module_.functions) {
      if (!other.is_kernel) add(module_.function(other.name->text));
    }
  }

  // A pointer may come from another kernel or from the host, so any address that the module takes counts.
  void add_pointed_to_functions() {
    if (std::exchange(has_pointed_to_functions_, true)) return;
    const auto add_named = [&](Tokens tokens, const Token* except) {
      for (const Token& token : tokens) {
        if (&token != except) add(module_.function(token.text));
      }
    };
    for (const Variable& variable : module_.variables) add_named(variable.whole, nullptr);
    for (const Function& function : module_.functions) {
      for (const Statement& statement : function.statements) {
        add_named(statement.operands, statement.opcode == "call" ? parse_call(statement).target : nullptr);
      }
    }
  }

  const Module& module_;
  Reach reach_;
  std::unordered_set<const void*> seen_;
  bool has_pointed_to_functions_ = false;
};

bool is_compilers_table(const Variable& variable) {
  if (variable.in_function) return false;
  // Where numba-cuda-mlir's kernels note an exception. Only its own launch, with debug=True, reads that.
  if (variable.name == "__numba_cuda_mlir_error_code") return true;
  // String literals, which have no initialiser when empty, and Numba's, which are .const.
  if (variable.name == "$str" || starts_with_any(variable.name, {"$str$", "_$_str", "__conststring__"}))
    return true;
  return contains(variable.whole, "=") &&
         starts_with_any(variable.name,
                         {"__cudart_", "__unnamed_", "__const_$", "__constant_$", "__PRETTY_FUNCTION__",
                          "__FUNCTION__", "__func__", "switch_$_table", "_ZTV", "_cudapy_cmem"});
}

// An empty class takes one byte, and has nothing to initialise.
bool is_empty_object(const Variable& variable) {
  const Tokens end = variable.whole.last(std::min<std::size_t>(variable.whole.size(), 6));
  return end.size() == 6 && end[0] == ".b8" && end[2] == "[" && end[3] == "1";
}

}  // namespace

Reach reach_of(const Module& module, const Function& kernel) { return Search(module).from(kernel); }

bool is_from_library(const Variable& variable) {
  return starts_with_any(source_name(variable.name),
                         {"std::", "cuda::std::", "cuda::__", "cuda::ptx::", "cub::", "thrust::",
                          "cooperative_groups::", "nv::target::", "__cccl_"});
}

bool holds_state(const Variable& variable) {
  if (is_one_of(variable.space, ".shared .local") || is_compilers_table(variable)) return false;
  return !((is_empty_object(variable) || contains(variable.whole, "=")) && is_from_library(variable));
}

bool synchronises_grid(const Reach& reach) {
  // A grid's barrier is an atomic counter, whose address a cooperative launch leaves in these registers.
  bool finds_counter = false;
  bool counts = false;
  for (const Function* function : reach.functions) {
    if (function->name->text.starts_with("cudaCGSynchronize")) return true;  // older CUDA's, and Numba's
    for (const Statement& statement : function->statements) {
      finds_counter |= contains(statement.operands, "%envreg1") || contains(statement.operands, "%envreg2");
      counts |= is_one_of(statement.opcode, "atom red");
    }
  }
  return finds_counter && counts;
}

std::string source_name(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::string(symbol);
  std::string name = demangle(std::string(symbol));
  for (const std::string_view invented : {"_INTERNAL_", "(anonymous namespace)"}) {
    for (std::size_t at = name.find(invented); at != std::string::npos; at = name.find(invented, at)) {
      const std::size_t end = name.find_first_of(" ,:<>", at + invented.size());
      const bool whole_name =
          at == 0 || std::string_view(" :<(").find(name[at - 1]) != std::string_view::npos;
      if (whole_name && end != std::string::npos && name[end] == ':') {
        name.erase(at, end + 2 - at);
      } else {
        ++at;
      }
    }
  }
  // Numba packs its compiler's options into these tags.
  for (std::size_t at = name.find("[abi:"); at != std::string::npos; at = name.find("[abi:", at)) {
    name.erase(at, std::min(name.find(']', at), name.size()) + 1 - at);
  }
  return name;
}

}  // namespace abreast::detail::ptx
