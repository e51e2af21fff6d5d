#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <sstream>
#include <vector>

#include "support/sanitizers.hpp"

namespace abreast::testing {

/// Each number seeds one step of a program, so that a failing program shrinks by losing steps.
using Seeds = std::vector<std::uint64_t>;

/// Checks `holds` on `cases` programs of up to `longest` steps. ABREAST_TEST_SEED picks other programs.
inline void check_property(int cases, int longest, const std::function<bool(const Seeds&)>& holds) {
  const char* chosen = std::getenv("ABREAST_TEST_SEED");
  rc::detail::TestParams parameters;
  parameters.seed = chosen != nullptr ? std::strtoull(chosen, nullptr, 10) : 1;
  parameters.maxSuccess = cases / thinning;
  parameters.maxSize = longest;

  const auto seed = rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()));
  const auto result = rc::detail::checkTestable([&] { return holds(*rc::gen::container<Seeds>(seed)); },
                                                rc::detail::TestMetadata{}, parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

}  // namespace abreast::testing
