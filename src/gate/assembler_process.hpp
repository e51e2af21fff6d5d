#pragma once

// Rewritten kernels are assembled in a process of abreast's own. So the program needs no nvJitLink, gets none
// that could clash with its own, and does not have to wait for one when it ends. Jobs and answers are files
// in the run's folder, and a named pipe there announces each job.

#include <filesystem>

#include "gate/studies.hpp"

namespace abreast::detail::gate {

/// Starts that process, which ends after this object has gone and its last job is in the disk cache. It
/// forks, so there must be no other thread.
class AssemblerProcess {
 public:
  explicit AssemblerProcess(const std::filesystem::path& folder);
  ~AssemblerProcess();
  AssemblerProcess(const AssemblerProcess&) = delete;
  AssemblerProcess& operator=(const AssemblerProcess&) = delete;

 private:
  int pipe_ = -1;
};

/// The program's end.
class RemoteAssembler final : public PatientAssembler {
 public:
  explicit RemoteAssembler(std::filesystem::path folder) : folder_(std::move(folder)) {}

  Assembly assemble(const std::string& ptx, std::span<const std::string> options,
                    Target target) const override;

 private:
  std::filesystem::path folder_;
};

}  // namespace abreast::detail::gate
