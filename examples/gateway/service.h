// The gateway's side as a client.

#ifndef WEFT_EXAMPLES_GATEWAY_SERVICE_H_
#define WEFT_EXAMPLES_GATEWAY_SERVICE_H_

#include <weft/tls.h>
#include <weft/weft.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "examples/gateway/http.h"

namespace gateway {

// One server, and the idle connections to it.
class Replica {
 public:
  // `url` is http://HOST:PORT or https://HOST:PORT.
  static absl::StatusOr<Replica> Parse(absl::string_view url,
                                       const weft::TlsClient& tls);

  absl::StatusOr<Response> Get(const std::string& target) const;

 private:
  absl::StatusOr<HttpConnection> Connect() const;
  absl::StatusOr<Response> GetOn(HttpConnection connection,
                                 const std::string& target) const;

  std::string address_;
  std::string host_;
  std::optional<weft::TlsClient> tls_;
  weft::Channel<HttpConnection> idle_{256};
};

// Replicas that give the same answers.
struct Service {
  // Takes URLs with "|" between them.
  static absl::StatusOr<Service> Parse(absl::string_view urls,
                                       const weft::TlsClient& tls);

  // Asks the first replica, and the next too whenever one fails or
  // `hedge_after` passes in silence. The first good answer cancels the rest.
  absl::StatusOr<Response> Get(const std::string& target,
                               absl::Duration hedge_after) const;

  std::vector<Replica> replicas;
};

}  // namespace gateway

#endif  // WEFT_EXAMPLES_GATEWAY_SERVICE_H_
