#include "daemon/viewer/page.h"
#include "daemon/weftctl/commands.h"
#include "daemon/weftctl/convert.h"

namespace weft::ctl {

absl::Status RunTraceView(const Arguments& arguments) {
  return ConvertTrace(arguments, ".html", daemon::WritePage);
}

}  // namespace weft::ctl
