// An HTTP gateway. It passes each request to several services at once, and
// joins their answers.
//
//   bazel build //examples/gateway:all && cd bazel-bin/examples/gateway
//   ./backend --listen=127.0.0.1:9001 --name=slow --delay=2s &
//   ./backend --listen=127.0.0.1:9002 --name=quick &
//   ./gateway --services='http://127.0.0.1:9001|http://127.0.0.1:9002' &
//   curl http://127.0.0.1:8080/hello

#include <weft/tls.h>
#include <weft/weft.h>

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/flags.h"
#include "examples/gateway/server.h"
#include "examples/gateway/service.h"

ABSL_FLAG(std::string, services, "",
          "URLs such as https://HOST:PORT, with \",\" between services and "
          "\"|\" between the replicas of one.");
ABSL_FLAG(absl::Duration, deadline, absl::Seconds(1),
          "How long to wait for all the services.");
ABSL_FLAG(absl::Duration, hedge_after, absl::Milliseconds(50),
          "How long to wait for a replica before asking the next too.");
ABSL_FLAG(std::string, ca_file, "",
          "The authorities that vouch for services, if not the system's.");

namespace gateway {
namespace {

Response FanOut(const std::vector<Service>& services, const Request& request) {
  // It reaches every wait below, in every fiber: DNS, TLS and sockets.
  const weft::Deadline limit(absl::GetFlag(FLAGS_deadline));
  std::vector<std::string> bodies(services.size());
  weft::Scope scope;  // The first error cancels the others.
  for (size_t i = 0; i < services.size(); ++i) {
    scope.Spawn([&, i] {
      absl::StatusOr<Response> response =
          services[i].Get(request.target, absl::GetFlag(FLAGS_hedge_after));
      if (!response.ok()) return response.status();
      if (response->status != 200) {
        return absl::UnavailableError(
            absl::StrCat("a service answered ", response->status));
      }
      bodies[i] = std::move(response->body);
      return absl::OkStatus();
    });
  }
  const absl::Status status = scope.Join();
  if (status.ok()) return {200, absl::StrJoin(bodies, "")};
  return {absl::IsDeadlineExceeded(status) ? 504 : 502,
          absl::StrCat(status.message(), "\n")};
}

absl::Status Main() {
  const absl::StatusOr<weft::TlsClient> tls =
      weft::TlsClient::Create({.ca_file = absl::GetFlag(FLAGS_ca_file)});
  if (!tls.ok()) return tls.status();
  std::vector<Service> services;
  for (const absl::string_view urls : absl::StrSplit(
           absl::GetFlag(FLAGS_services), ',', absl::SkipWhitespace())) {
    absl::StatusOr<Service> service = Service::Parse(urls, *tls);
    if (!service.ok()) return service.status();
    services.push_back(*std::move(service));
  }
  if (services.empty()) {
    return absl::InvalidArgumentError("--services is needed; see --help");
  }
  return Serve("gateway", [&](const Request& request) {
    return FanOut(services, request);
  });
}

}  // namespace
}  // namespace gateway

int main(int argc, char** argv) {
  weft::cli::ParseFlags(argc, argv, "gateway",
                        "Passes each request to several services at once.");
  const absl::Status status = weft::Run(gateway::Main);
  if (!status.ok()) std::cerr << "gateway: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
