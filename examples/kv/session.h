#ifndef WEFT_EXAMPLES_KV_SESSION_H_
#define WEFT_EXAMPLES_KV_SESSION_H_

#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "examples/kv/broker.h"
#include "examples/kv/resp.h"
#include "examples/kv/store.h"

namespace kv {

// Carries out one client's commands.
class Session {
 public:
  Session(Store& store, Broker& broker, std::shared_ptr<Client> client)
      : store_(store), broker_(broker), client_(std::move(client)) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Adds the command's reply to `reply()`.
  void Execute(const Words& words);

  // Moves the replies so far to the client's outbox.
  absl::Status Flush();

  Reply& reply() { return reply_; }
  bool has_quit() const { return has_quit_; }

 private:
  using Arguments = absl::Span<const absl::string_view>;

  void Get(Arguments arguments);
  void Set(Arguments arguments);
  void Del(Arguments arguments);
  void Incr(Arguments arguments);
  void Expire(Arguments arguments);
  void Ttl(Arguments arguments);
  void Publish(Arguments arguments);
  void Subscribe(Arguments arguments);
  void Unsubscribe(Arguments arguments);
  void Ping(Arguments arguments);
  void Echo(Arguments arguments);
  void Config(Arguments arguments);
  void Quit(Arguments arguments);

  Store& store_;
  Broker& broker_;
  const std::shared_ptr<Client> client_;
  std::set<std::string> topics_;
  Reply reply_;
  bool has_quit_ = false;
};

}  // namespace kv

#endif  // WEFT_EXAMPLES_KV_SESSION_H_
