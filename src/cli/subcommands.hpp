#pragma once

#include <string>
#include <vector>

#include "abreast/explain.hpp"

namespace abreast::detail {

struct ExplainCommand {
  std::string trace;
  std::string page;
  bool json = false;
  ExplainOptions options;
};

struct ProfileCommand {
  std::string output;
  std::vector<std::string> program;
};

struct RunCommand {
  std::string json;
  bool quiet = false;
  std::vector<std::string> replay;
  std::vector<std::string> program;
};

/// These throw an Error for input that they cannot use.
void run_explain(ExplainCommand command);

/// These also throw profile::NotStarted, and return how their program ended, for profile::end_like.
int run_profile(const ProfileCommand& command);
int run_behind_the_gate(const RunCommand& command);

/// Returns 1 if anything is in the way.
int run_doctor();

}  // namespace abreast::detail
