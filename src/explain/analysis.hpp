#pragma once

#include <deque>
#include <string>
#include <vector>

#include "abreast/explain.hpp"
#include "explain/findings.hpp"

namespace abreast::detail::explain {

/// All that the reports are made from.
struct Analysis {
  /// Explains each GPU of a trace. Returns false where the options select none of its operations.
  bool add(trace::Trace trace, const ExplainOptions& options);

  /// Puts the devices and the findings in order.
  void finish();

  /// Each note stands once, however many devices it holds for.
  void note(std::string text);

  std::string title;
  std::deque<trace::Trace> traces;
  std::vector<Model> models;  // one for each of `devices`
  std::vector<DeviceFigures> devices;
  std::vector<Finding> findings;
  std::vector<Grounds> grounds;  // one for each finding
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  // they become the first notes, and the text puts them before all else

 private:
  void note(const Model& model, Note given);
  void add_device_notes();
  void skip_holes(Model& model);
  void skip_start_up(Model& model, const Places& places);

  std::vector<std::pair<std::string, Note>> device_notes_;  // with their devices' labels
};

/// Explains a trace that has just been recorded. It becomes the analysis's only one.
std::shared_ptr<const Analysis> analyse_recording(trace::Trace trace, const std::string& title);

/// "GPU 0", or "rank 3, GPU 0".
std::string label_of(const Model& model);

}  // namespace abreast::detail::explain
