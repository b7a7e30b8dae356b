#include "examples/kv/store.h"

#include <mutex>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace kv {

Store::Entry* Store::Shard::Find(absl::string_view key) {
  const auto found = entries.find(key);
  if (found == entries.end()) return nullptr;
  Entry& entry = found->second;
  if (entry.expiry == kNever || entry.expiry > Clock::now()) return &entry;
  entries.erase(found);
  return nullptr;
}

Store::Shard& Store::ShardOf(absl::string_view key) {
  // The shard's own table uses the low bits.
  return shards_[(absl::HashOf(key) >> 48) % shards_.size()];
}

std::optional<Store::Entry> Store::Get(absl::string_view key) {
  Shard& shard = ShardOf(key);
  const std::lock_guard lock(shard.mutex);
  const Entry* entry = shard.Find(key);
  return entry != nullptr ? std::optional(*entry) : std::nullopt;
}

void Store::Set(absl::string_view key, Entry entry) {
  Shard& shard = ShardOf(key);
  const std::lock_guard lock(shard.mutex);
  shard.entries[key] = std::move(entry);
}

bool Store::Delete(absl::string_view key) {
  Shard& shard = ShardOf(key);
  const std::lock_guard lock(shard.mutex);
  return shard.Find(key) != nullptr && shard.entries.erase(key) > 0;
}

bool Store::Expire(absl::string_view key, Clock::time_point when) {
  Shard& shard = ShardOf(key);
  const std::lock_guard lock(shard.mutex);
  Entry* entry = shard.Find(key);
  if (entry != nullptr) entry->expiry = when;
  return entry != nullptr;
}

std::optional<int64_t> Store::Increment(absl::string_view key) {
  Shard& shard = ShardOf(key);
  const std::lock_guard lock(shard.mutex);
  Entry* entry = shard.Find(key);
  if (entry == nullptr) entry = &(shard.entries[key] = {.value = "0"});
  int64_t number = 0;
  if (!absl::SimpleAtoi(entry->value, &number) || number == INT64_MAX) {
    return std::nullopt;
  }
  entry->value = absl::StrCat(++number);
  return number;
}

void Store::Sweep() {
  // Ten times a second, a few shards: all of them in about six seconds.
  for (size_t next = 0; weft::Sleep(absl::Milliseconds(100)).ok();) {
    const Clock::time_point now = Clock::now();
    for (int i = 0; i < 16; ++i) {
      Shard& shard = shards_[next++ % shards_.size()];
      const std::lock_guard lock(shard.mutex);
      absl::erase_if(shard.entries, [now](const auto& item) {
        return item.second.expiry <= now;
      });
    }
  }
}

}  // namespace kv
