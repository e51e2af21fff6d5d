#include "cli/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "system/programs.hpp"

namespace abreast::detail {

TextStyle style_for(int descriptor) {
  if (isatty(descriptor) == 0) return {};
  TextStyle style{.colour =
                      environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb"};
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col != 0) style.columns = size.ws_col - 1U;
  return style;
}

}  // namespace abreast::detail
