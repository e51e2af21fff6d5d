#include "front/part_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "front/wording.hpp"
#include "program/boxes.hpp"

namespace abreast::detail {
namespace {

using Contents = std::vector<std::string>;

class PartCheck {
 public:
  // It keeps each whole array first, and then all else that the task writes.
  PartCheck(Device& device, const Request& request) : device_(device), request_(request) {
    for (const Access& whole : request.wholes) ranges_.push_back(whole.range);
    for (const Access& access : request.accesses) {
      if (access.writes && access.operand >= 0) ranges_.push_back(access.range);
    }
    before_ = download();
  }

  // All that it changes can be put back.
  bool can_run_again() const {
    const auto writes_a_variable = [](const Access& access) { return access.writes && access.operand < 0; };
    const auto* launch = std::get_if<Launch>(&request_.operation);
    if (launch == nullptr) return false;
    const std::optional<Effects>& effects = launch->kernel->description.effects;
    const bool is_known = !device_.info().is_gpu || (effects && !effects->is_partial);
    return is_known && !request_.barrier && std::ranges::none_of(request_.accesses, writes_a_variable);
  }

  void restore() const {
    for (std::size_t number = 0; number < ranges_.size(); ++number) upload(number, before_[number]);
  }

  void disturb_outside(std::size_t whole) const {
    std::string bytes = before_[whole];
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      if (!is_claimed(ranges_[whole].begin + at, false)) bytes[at] ^= 0x3F;  // most bits, but no sign
    }
    upload(whole, bytes);
  }

  // The bytes that it may write, with zeros for the rest.
  Contents results() const {
    Contents now = download();
    for (std::size_t number = 0; number < now.size(); ++number) {
      for (std::size_t at = 0; at < now[number].size(); ++at) {
        if (!is_claimed(ranges_[number].begin + at, true)) now[number][at] = 0;
      }
    }
    return now;
  }

  void check_writes() const {
    const Contents now = download();
    for (std::size_t whole = 0; whole < request_.wholes.size(); ++whole) {
      for (std::size_t at = 0; at < now[whole].size(); ++at) {
        if (now[whole][at] != before_[whole][at] && !is_claimed(ranges_[whole].begin + at, true))
          refuse(whole,
                 fmt::format("changed byte {} of the array, which it does not declare as written", at));
      }
    }
  }

  [[noreturn]] void refuse(std::size_t whole, std::string_view what) const {
    throw ArgumentError(
        fmt::format("{} is a part of an array, but the task {}. Widen the part, or declare a second one.",
                    operand_name(request_.shown_name(), request_.wholes[whole].via), what));
  }

 private:
  bool is_claimed(std::uintptr_t address, bool as_written) const {
    return std::ranges::any_of(request_.accesses, [&](const Access& access) {
      return (access.writes || !as_written) && box_of(access).has(address);
    });
  }

  Contents download() const {
    Contents all;
    for (const Range range : ranges_) {
      std::string& bytes = all.emplace_back(range.size(), '\0');
      if (!range.empty())
        device_.download(bytes.data(), reinterpret_cast<const void*>(range.begin), bytes.size());
    }
    return all;
  }

  void upload(std::size_t number, const std::string& bytes) const {
    if (!bytes.empty())
      device_.upload(reinterpret_cast<void*>(ranges_[number].begin), bytes.data(), bytes.size());
  }

  Device& device_;
  const Request request_;  // submitting one empties it
  std::vector<Range> ranges_;
  Contents before_;
};

}  // namespace

// A stray read changes nothing, so a launch is also tried with other values around each part.
TaskId run_checking_parts(Core& core, Request& request, const std::function<TaskId(Request&)>& run) {
  Request earlier_work{.name = "another library's work", .streams = request.streams};
  if (!request.streams.empty()) run(earlier_work);
  const PartCheck check(core.device(), request);
  const auto trial = [&] {
    Request again = request;
    run(again);
    Contents results = check.results();
    check.restore();
    return results;
  };

  std::optional<std::size_t> culprit;
  if (check.can_run_again()) {
    const Contents expected = trial();
    for (std::size_t whole = 0; whole < request.wholes.size() && !culprit; ++whole) {
      check.disturb_outside(whole);
      if (trial() != expected) culprit = whole;
    }
    if (culprit && trial() != expected) culprit.reset();  // it gives other results at each run
  }
  const TaskId id = run(request);
  check.check_writes();
  if (culprit)
    check.refuse(*culprit, "gives other results when the rest of the array changes, and so reads there");
  return id;
}

}  // namespace abreast::detail
