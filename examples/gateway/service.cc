#include "examples/gateway/service.h"

#include <weft/dns.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace gateway {

absl::StatusOr<Replica> Replica::Parse(absl::string_view url,
                                       const weft::TlsClient& tls) {
  const std::string tidy =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(url));
  absl::string_view address = absl::StripSuffix(tidy, "/");
  Replica replica;
  if (absl::ConsumePrefix(&address, "https://")) {
    replica.tls_ = tls;
  } else if (!absl::ConsumePrefix(&address, "http://")) {
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", absl::CHexEscape(url), "\" must start with http:// or https://"));
  }
  replica.address_ = std::string(address);
  const absl::StatusOr<weft::HostPort> split =
      weft::SplitHostPort(replica.address_);
  if (!split.ok()) return split.status();
  replica.host_ = split->host;
  return replica;
}

absl::StatusOr<Response> Replica::Get(const std::string& target) const {
  if (absl::StatusOr<HttpConnection> idle = idle_.TryRecv(); idle.ok()) {
    absl::StatusOr<Response> response = GetOn(*std::move(idle), target);
    // If it failed, the server may just have closed an idle connection.
    if (response.ok() || !weft::CheckCancelled().ok()) return response;
  }
  absl::StatusOr<HttpConnection> fresh = Connect();
  if (!fresh.ok()) return fresh.status();
  return GetOn(*std::move(fresh), target);
}

absl::StatusOr<HttpConnection> Replica::Connect() const {
  const absl::StatusOr<weft::Socket> socket = weft::Dial(address_);
  if (!socket.ok()) return socket.status();
  if (!tls_) return HttpConnection(*socket);
  const absl::StatusOr<weft::TlsStream> secure = tls_->Connect(*socket, host_);
  if (!secure.ok()) return secure.status();
  return HttpConnection(*secure);
}

absl::StatusOr<Response> Replica::GetOn(HttpConnection connection,
                                        const std::string& target) const {
  absl::StatusOr<Response> response = connection.Get(address_, target);
  if (response.ok() && response->keep_alive) {
    idle_.TrySend(std::move(connection)).IgnoreError();
  }
  return response;
}

absl::StatusOr<Service> Service::Parse(absl::string_view urls,
                                       const weft::TlsClient& tls) {
  Service service;
  for (const absl::string_view url : absl::StrSplit(urls, '|')) {
    absl::StatusOr<Replica> replica = Replica::Parse(url, tls);
    if (!replica.ok()) return replica.status();
    service.replicas.push_back(*std::move(replica));
  }
  return service;
}

absl::StatusOr<Response> Service::Get(const std::string& target,
                                      absl::Duration hedge_after) const {
  struct Answer {
    absl::StatusOr<Response> response;
  };
  const weft::Channel<Answer> answers(replicas.size());
  weft::Scope attempts;  // Returning cancels those that are still running.
  std::optional<Answer> answer;
  for (size_t asked = 0, failed = 0;; answer.reset()) {
    if (asked < replicas.size()) {
      attempts.Spawn([&, &replica = replicas[asked++]] {
        return answers.Send({replica.Get(target)});
      });
    }
    absl::Status waited = weft::Select(
        weft::OnRecv(
            answers,
            [&](absl::StatusOr<Answer> got) { answer = *std::move(got); }),
        weft::OnTimeout(hedge_after, [] {}).If(asked < replicas.size()));
    if (!waited.ok()) return waited;
    if (!answer) continue;
    const bool good = answer->response.ok() && answer->response->status < 500;
    if (good || ++failed == replicas.size()) return std::move(answer->response);
  }
}

}  // namespace gateway
