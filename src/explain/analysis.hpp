#pragma once

#include <deque>
#include <string>
#include <vector>

#include "abreast/explain.hpp"
#include "explain/findings.hpp"
#include "explain/steps.hpp"

namespace abreast::detail::explain {

/// All that the reports are made from.
struct Analysis {
  /// Explains each GPU of one of `traces`. Returns false where the options select none of its operations.
  bool add(const trace::Trace& trace, const ExplainOptions& options);

  /// Puts the devices and the findings in order.
  void finish();

  /// Each note stands once, however many devices it holds for.
  void note(std::string text);

  std::string title;
  std::deque<trace::Trace> traces;
  std::vector<Model> models;  // one for each of `devices`
  std::vector<DeviceFigures> devices;
  std::optional<Verdict> verdict;
  std::vector<OneOffCost> one_off_costs;
  std::vector<Finding> findings;
  std::vector<Grounds> grounds;  // one for each finding
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  // they become the first notes, and the text puts them before all else

 private:
  void note(const Model& model, Note given);
  void add_device_notes();
  void skip_holes(Model& model);
  void keep_the_steady_state(Model& model, const Steps& steps, const Places& places);
  void diagnose_focus(Model& model, const Steps& steps, const Places& places, const ExplainOptions& options);

  std::vector<std::pair<std::string, Note>> device_notes_;  // with their devices' labels
};

/// Explains a trace that has just been recorded. It becomes the analysis's only one. Another thread gives it
/// to `meanwhile`, which has ended when this returns or throws.
std::shared_ptr<const Analysis> analyse_recording(
    trace::Trace trace, const std::string& title,
    const std::function<void(const trace::Trace&)>& meanwhile = {});

/// "GPU 0", or "rank 3, GPU 0".
std::string label_of(std::int64_t device, std::optional<int> rank, bool is_cpu = false);
inline std::string label_of(const Model& model) {
  return label_of(model.device, model.rank(), model.is_cpu());
}

}  // namespace abreast::detail::explain
