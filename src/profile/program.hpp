#pragma once

#include <map>
#include <string>
#include <vector>

#include "abreast/error.hpp"

namespace abreast::detail::profile {

/// The program did not start. A shell would exit with `status`.
class NotStarted : public ArgumentError {
 public:
  NotStarted(const std::string& message, int exit_status) : ArgumentError(message), status(exit_status) {}

  int status;
};

/// Runs a program with this process's files and terminal, and these variables besides. It gets the signals
/// that are sent to this process, and is killed if this one is. Returns its wait status.
int run_program(std::vector<std::string> command, const std::map<std::string, std::string>& variables);

/// Gives the exit status for that wait status. If a signal ended the program, it ends this process too.
int end_like(int wait_status);

}  // namespace abreast::detail::profile
