// A service to put behind the gateway. It answers with its name and the path.

#include <weft/weft.h>

#include <iostream>
#include <string>

#include "absl/flags/flag.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "cli/flags.h"
#include "examples/gateway/server.h"

ABSL_FLAG(std::string, name, "backend", "The first word of each answer.");
ABSL_FLAG(absl::Duration, delay, absl::ZeroDuration(),
          "How long to wait before each answer.");
ABSL_FLAG(bool, log, false, "Print each request's path.");

namespace {

gateway::Response Answer(const gateway::Request& request) {
  if (absl::GetFlag(FLAGS_log)) {
    std::cerr << absl::CHexEscape(request.target) + "\n";
  }
  weft::Sleep(absl::GetFlag(FLAGS_delay)).IgnoreError();
  return {200,
          absl::StrCat(absl::GetFlag(FLAGS_name), " ", request.target, "\n")};
}

}  // namespace

int main(int argc, char** argv) {
  weft::cli::ParseFlags(argc, argv, "backend",
                        "A service to put behind the gateway.");
  const absl::Status status =
      weft::Run([] { return gateway::Serve("backend", Answer); });
  if (!status.ok()) std::cerr << "backend: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
