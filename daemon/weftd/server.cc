#include "daemon/weftd/server.h"

#include <CivetServer.h>
#include <civetweb.h>

#include <atomic>
#include <cstdint>
#include <iostream>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "daemon/watch/time.h"
#include "prometheus/collectable.h"

namespace weft::daemon {
namespace {

constexpr absl::Duration kStaleAfter = absl::Seconds(10);

// Global, as prometheus-cpp passes no context to civetweb's callbacks.
std::atomic<int64_t> last_healthy;

// Returns the status that it sent, or 0 to leave the request to the exposer.
int AnswerHealth(mg_connection* connection) {
  const char* path = mg_get_request_info(connection)->local_uri;
  if (path == nullptr || absl::string_view(path) != "/healthz") return 0;
  if (absl::Nanoseconds(MonotonicNanos() - last_healthy) > kStaleAfter) {
    mg_send_http_error(connection, 503, "The search for processes is failing");
    return 503;
  }
  constexpr absl::string_view kBody = "ok\n";
  mg_send_http_ok(connection, "text/plain", kBody.size());
  mg_write(connection, kBody.data(), kBody.size());
  return 200;
}

const CivetCallbacks* Callbacks() {
  static const CivetCallbacks kCallbacks = [] {
    CivetCallbacks callbacks;
    callbacks.begin_request = AnswerHealth;
    // Only this says why a port could not be bound.
    callbacks.log_message = [](const mg_connection*, const char* message) {
      std::cerr << absl::StrCat("weftd: ", absl::CHexEscape(message), "\n");
      return 1;
    };
    return callbacks;
  }();
  return &kCallbacks;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(
    absl::string_view listen,
    std::shared_ptr<prometheus::Collectable> metrics) {
  listen = absl::StripAsciiWhitespace(listen);
  const size_t colon = listen.rfind(':');
  std::string host = "127.0.0.1";
  if (colon != absl::string_view::npos) {
    host = colon == 0 ? "0.0.0.0" : std::string(listen.substr(0, colon));
  }
  int port = 0;
  // civetweb would read a comma as the start of a second address.
  if (!absl::SimpleAtoi(listen.substr(colon + 1), &port) || port < 0 ||
      port > std::numeric_limits<uint16_t>::max() ||
      absl::StrContains(host, ',')) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--listen: \"", absl::CHexEscape(listen), "\" is not ADDRESS:PORT"));
  }
  NoteHealthy();
  try {
    return std::unique_ptr<Server>(
        new Server(std::move(host), port, std::move(metrics)));
  } catch (const CivetException&) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", absl::CHexEscape(listen)));
  }
}

Server::Server(std::string host, int port,
               std::shared_ptr<prometheus::Collectable> metrics)
    : host_(std::move(host)),
      metrics_(std::move(metrics)),
      // Each open connection takes a thread, until it stalls for the timeout.
      exposer_({"listening_ports", absl::StrCat(host_, ":", port),
                "num_threads", "8", "request_timeout_ms", "5000"},
               Callbacks()) {
  exposer_.RegisterCollectable(metrics_);
}

std::string Server::address() const {
  return absl::StrCat(host_, ":", exposer_.GetListeningPorts().front());
}

void Server::NoteHealthy() { last_healthy = MonotonicNanos(); }

}  // namespace weft::daemon
