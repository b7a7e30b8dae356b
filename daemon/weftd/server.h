#ifndef WEFT_DAEMON_WEFTD_SERVER_H_
#define WEFT_DAEMON_WEFTD_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "prometheus/collectable.h"
#include "prometheus/exposer.h"

namespace weft::daemon {

// Serves /metrics and /healthz on threads of its own. A process has only one.
class Server {
 public:
  // `listen` is ADDRESS:PORT, or only PORT for loopback. As in other exporters,
  // ":PORT" is every IPv4 address.
  static absl::StatusOr<std::unique_ptr<Server>> Start(
      absl::string_view listen,
      std::shared_ptr<prometheus::Collectable> metrics);

  // ADDRESS:PORT, with the port that was bound.
  std::string address() const;

  // /healthz fails unless this is called every few seconds.
  static void NoteHealthy();

 private:
  Server(std::string host, int port,
         std::shared_ptr<prometheus::Collectable> metrics);

  std::string host_;
  std::shared_ptr<prometheus::Collectable> metrics_;
  prometheus::Exposer exposer_;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_WEFTD_SERVER_H_
