#include "examples/kv/broker.h"

#include <mutex>

#include "examples/kv/resp.h"

namespace kv {

void Broker::Subscribe(absl::string_view topic,
                       std::shared_ptr<Client> client) {
  const std::lock_guard lock(mutex_);
  topics_[topic].push_back(std::move(client));
}

void Broker::Unsubscribe(absl::string_view topic,
                         const std::shared_ptr<Client>& client) {
  const std::lock_guard lock(mutex_);
  Subscribers& subscribers = topics_[topic];
  std::erase(subscribers, client);
  if (subscribers.empty()) topics_.erase(topic);
}

Broker::Subscribers Broker::SubscribersOf(absl::string_view topic) {
  const std::lock_guard lock(mutex_);
  const auto found = topics_.find(topic);
  return found != topics_.end() ? found->second : Subscribers();
}

int64_t Broker::Publish(absl::string_view topic, absl::string_view message) {
  Reply push;
  push.Array(3).Bulk("message").Bulk(topic).Bulk(message);
  int64_t receivers = 0;
  for (const std::shared_ptr<Client>& client : SubscribersOf(topic)) {
    const weft::Deadline limit(absl::Seconds(2));
    if (client->outbox.Send(push.bytes).ok()) {
      ++receivers;
    } else {
      client->socket.Close();
    }
  }
  return receivers;
}

}  // namespace kv
