#include "examples/kv/session.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace kv {
namespace {

using Clock = Store::Clock;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr char kNotAnInteger[] = "value is not an integer or out of range";

// Nothing unless `count` is an integer, and within a century.
std::optional<Clock::duration> ParseDuration(absl::string_view count,
                                             Clock::duration unit) {
  const int64_t limit = std::chrono::years(100) / unit;
  int64_t number = 0;
  if (!absl::SimpleAtoi(count, &number) || number > limit) return std::nullopt;
  return std::max<int64_t>(number, 0) * unit;
}

}  // namespace

Session::~Session() {
  for (const std::string& topic : topics_) broker_.Unsubscribe(topic, client_);
}

void Session::Execute(const Words& words) {
  static constexpr struct Command {
    absl::string_view name;
    size_t min_arguments;
    size_t max_arguments;
    void (Session::*run)(Arguments);
    bool for_subscribers = false;
  } kCommands[] = {
      {"get", 1, 1, &Session::Get},
      {"set", 2, kMaxWords, &Session::Set},
      {"del", 1, kMaxWords, &Session::Del},
      {"incr", 1, 1, &Session::Incr},
      {"expire", 2, 2, &Session::Expire},
      {"ttl", 1, 1, &Session::Ttl},
      {"publish", 2, 2, &Session::Publish},
      {"subscribe", 1, kMaxWords, &Session::Subscribe, true},
      {"unsubscribe", 0, kMaxWords, &Session::Unsubscribe, true},
      {"ping", 0, 1, &Session::Ping, true},
      {"echo", 1, 1, &Session::Echo},
      {"config", 2, 2, &Session::Config},
      {"quit", 0, 0, &Session::Quit, true},
  };
  if (words.empty()) return;
  const Arguments arguments = Arguments(words).subspan(1);
  const Command* command = std::ranges::find_if(kCommands, [&](const auto& c) {
    return absl::EqualsIgnoreCase(c.name, words[0]);
  });
  if (command == std::end(kCommands)) {
    reply_.Error(absl::StrCat("unknown command '",
                              absl::CHexEscape(words[0].substr(0, 64)), "'"));
  } else if (arguments.size() < command->min_arguments ||
             arguments.size() > command->max_arguments) {
    reply_.Error(absl::StrCat("wrong number of arguments for '", command->name,
                              "' command"));
  } else if (!topics_.empty() && !command->for_subscribers) {
    reply_.Error(
        absl::StrCat("'", command->name, "' is not allowed while subscribed"));
  } else {
    (this->*command->run)(arguments);
  }
}

absl::Status Session::Flush() {
  if (reply_.bytes.empty()) return absl::OkStatus();
  return client_->outbox.Send(std::exchange(reply_.bytes, {}));
}

void Session::Get(Arguments arguments) {
  const std::optional<Store::Entry> entry = store_.Get(arguments[0]);
  entry ? reply_.Bulk(entry->value) : reply_.Null();
}

// SET key value [EX seconds | PX milliseconds]
void Session::Set(Arguments arguments) {
  Store::Entry entry{.value = std::string(arguments[1])};
  if (arguments.size() > 2) {
    const bool ex = absl::EqualsIgnoreCase(arguments[2], "ex");
    const bool px = absl::EqualsIgnoreCase(arguments[2], "px");
    if (arguments.size() != 4 || !(ex || px)) {
      reply_.Error("syntax error: the only options are EX and PX");
      return;
    }
    const auto life =
        ParseDuration(arguments[3], ex ? seconds(1) : milliseconds(1));
    if (!life || *life == seconds(0)) {
      reply_.Error("invalid expire time in 'set' command");
      return;
    }
    entry.expiry = Clock::now() + *life;
  }
  store_.Set(arguments[0], std::move(entry));
  reply_.Simple("OK");
}

void Session::Del(Arguments arguments) {
  reply_.Integer(std::ranges::count_if(
      arguments, [&](absl::string_view key) { return store_.Delete(key); }));
}

void Session::Incr(Arguments arguments) {
  const std::optional<int64_t> value = store_.Increment(arguments[0]);
  value ? reply_.Integer(*value) : reply_.Error(kNotAnInteger);
}

void Session::Expire(Arguments arguments) {
  if (const auto life = ParseDuration(arguments[1], seconds(1))) {
    reply_.Integer(store_.Expire(arguments[0], Clock::now() + *life) ? 1 : 0);
  } else {
    reply_.Error(kNotAnInteger);
  }
}

void Session::Ttl(Arguments arguments) {
  const Clock::time_point now = Clock::now();
  const std::optional<Store::Entry> entry = store_.Get(arguments[0]);
  if (entry && entry->expiry != Store::kNever) {
    reply_.Integer(std::chrono::round<seconds>(entry->expiry - now).count());
  } else {
    reply_.Integer(entry ? -1 : -2);
  }
}

void Session::Publish(Arguments arguments) {
  reply_.Integer(broker_.Publish(arguments[0], arguments[1]));
}

void Session::Subscribe(Arguments arguments) {
  for (const absl::string_view topic : arguments) {
    const bool added = topics_.emplace(topic).second;
    reply_.Array(3).Bulk("subscribe").Bulk(topic).Integer(topics_.size());
    // The confirmation must come before the first message.
    if (Flush().ok() && added) broker_.Subscribe(topic, client_);
  }
}

void Session::Unsubscribe(Arguments arguments) {
  std::vector<std::string> leaving(arguments.begin(), arguments.end());
  if (leaving.empty()) leaving.assign(topics_.begin(), topics_.end());
  if (leaving.empty()) reply_.Array(3).Bulk("unsubscribe").Null().Integer(0);
  for (const std::string& topic : leaving) {
    if (topics_.erase(topic) > 0) broker_.Unsubscribe(topic, client_);
    reply_.Array(3).Bulk("unsubscribe").Bulk(topic).Integer(topics_.size());
  }
}

void Session::Ping(Arguments arguments) {
  if (!topics_.empty()) {
    reply_.Array(2).Bulk("pong").Bulk(arguments.empty() ? "" : arguments[0]);
  } else {
    arguments.empty() ? reply_.Simple("PONG") : reply_.Bulk(arguments[0]);
  }
}

void Session::Echo(Arguments arguments) { reply_.Bulk(arguments[0]); }

// redis-benchmark asks whether the server saves its data.
void Session::Config(Arguments arguments) {
  if (!absl::EqualsIgnoreCase(arguments[0], "get")) {
    reply_.Error("there is only CONFIG GET");
  } else if (arguments[1] == "save") {
    reply_.Array(2).Bulk("save").Bulk("");
  } else if (arguments[1] == "appendonly") {
    reply_.Array(2).Bulk("appendonly").Bulk("no");
  } else {
    reply_.Array(0);
  }
}

void Session::Quit(Arguments /*arguments*/) {
  reply_.Simple("OK");
  has_quit_ = true;
}

}  // namespace kv
