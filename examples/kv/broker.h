#ifndef WEFT_EXAMPLES_KV_BROKER_H_
#define WEFT_EXAMPLES_KV_BROKER_H_

#include <weft/weft.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace kv {

// A connection, and the queue of what is to be written to it.
struct Client {
  explicit Client(weft::Socket socket) : socket(std::move(socket)) {}

  const weft::Socket socket;
  const weft::Channel<std::string> outbox{1024};
};

// Publish and subscribe.
class Broker {
 public:
  void Subscribe(absl::string_view topic, std::shared_ptr<Client> client);
  void Unsubscribe(absl::string_view topic,
                   const std::shared_ptr<Client>& client);

  // Returns how many got it. One whose outbox stays full is disconnected.
  int64_t Publish(absl::string_view topic, absl::string_view message);

 private:
  using Subscribers = std::vector<std::shared_ptr<Client>>;

  Subscribers SubscribersOf(absl::string_view topic);

  weft::Mutex mutex_;
  absl::flat_hash_map<std::string, Subscribers> topics_;
};

}  // namespace kv

#endif  // WEFT_EXAMPLES_KV_BROKER_H_
