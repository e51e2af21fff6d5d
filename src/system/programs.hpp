#pragma once

// Running other programs.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace abreast::detail {

/// Empty where it is not set.
std::string environment_variable(const char* name);

/// This process's NAME=value entries, with these set.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes);

/// Leaves out the empty parts.
std::vector<std::string> split_text(const std::string& text, char separator);

/// Searches PATH, unless the name has a folder.
std::optional<std::string> find_program(const std::string& name);

/// For exec. It points into `strings`.
std::vector<char*> null_terminated(std::vector<std::string>& strings);

/// Runs a program, given by its path, in `folder` and the C locale. Returns its wait status, or nothing where
/// this process ignores SIGCHLD or reaps every child itself. Throws std::system_error if it cannot start.
std::optional<int> run_to_files(std::vector<std::string> command, const std::filesystem::path& folder,
                                const std::filesystem::path& output, const std::filesystem::path& log);

}  // namespace abreast::detail
