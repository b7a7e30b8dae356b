#include "daemon/capture/capture.h"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "daemon/capture/request.h"
#include "daemon/trace/reader.h"
#include "observability/trace/events.h"

namespace weft::daemon {
namespace {

namespace format = internal::trace;

constexpr absl::Duration kPatience = absl::Seconds(30);
// Enough for what the process has written to arrive.
constexpr absl::Duration kLinger = absl::Milliseconds(150);

}  // namespace

absl::StatusOr<std::unique_ptr<Capture>> Capture::Start(
    pid_t pid, internal::Request request, absl::Duration duration) {
  const absl::StatusOr<int> pipe = RequestTrace(pid, request, duration);
  if (!pipe.ok()) return pipe.status();
  return std::unique_ptr<Capture>(new Capture(pid, *pipe, duration));
}

Capture::Capture(pid_t pid, int pipe, absl::Duration duration)
    : pipe_(pipe), give_up_(began_ + duration + kPatience), symbolizer_(pid) {}

Capture::~Capture() { close(pipe_); }

Capture::Summary Capture::WriteTo(std::ostream& out, const Hooks& hooks) {
  const auto write = [&] {
    if (has_preamble_ && hooks.add) hooks.add(output_);
    summary_.bytes += output_.size();
    (out << output_).flush();
    output_.clear();
  };
  absl::Time interrupted = absl::InfiniteFuture();
  while (end_ == 0 && summary_.cut.empty() && out) {
    Receive();
    NameAddresses(false);
    write();
    const absl::Time now = absl::Now();
    if (hooks.interrupted != nullptr && hooks.interrupted->load()) {
      interrupted = std::min(interrupted, now);
    }
    if (end_ != 0) break;
    if (now > interrupted + kLinger) {
      end_ = start_ + absl::ToInt64Nanoseconds(interrupted - began_) + 1;
    } else if (now > give_up_) {
      summary_.cut = "the process has stopped sending";
    }
  }
  if (!has_preamble_ && summary_.cut.empty()) summary_.cut = "nothing arrived";
  NameAddresses(true);
  write();
  if (summary_.cut.empty()) {
    format::AppendEnd(output_, end_);
    summary_.bytes += output_.size();
    (out << output_).flush();
  }
  return summary_;
}

absl::StatusOr<Trace> Capture::Read(const Hooks& hooks) {
  std::ostringstream bytes;
  const Summary summary = WriteTo(bytes, hooks);
  absl::StatusOr<Trace> trace = ReadTrace(bytes.view());
  if (summary.cut.empty()) return trace;
  if (!trace.ok()) return absl::UnavailableError(summary.cut);
  trace->damage = summary.cut;
  return trace;
}

void Capture::Receive() {
  pollfd watched = {.fd = pipe_, .events = POLLIN, .revents = 0};
  poll(&watched, 1, 50);
  std::array<char, size_t{256} << 10> buffer;  // NOLINT(*-member-init)
  const ssize_t length = read(pipe_, buffer.data(), buffer.size());
  if (length > 0) {
    give_up_ = std::max(give_up_, absl::Now() + kPatience);
    input_.append(buffer.data(), length);
    TakeChunks();
  } else if (length == 0 || errno != EAGAIN) {
    summary_.cut = "the process has ended";
  }
}

void Capture::TakeChunks() {
  std::string_view rest = input_;
  if (!has_preamble_) {
    if (rest.size() <= format::kMagic.size()) return;
    const absl::StatusOr<std::string_view> body = format::SkipPreamble(rest);
    if (!body.ok()) {
      summary_.cut = std::string(body.status().message());
      return;
    }
    rest = *body;
  }
  for (std::string_view after = rest; end_ == 0; rest = after) {
    const auto chunk = format::TakeChunk(after);
    if (!chunk.ok()) summary_.cut = std::string(chunk.status().message());
    if (!chunk.ok() || !chunk->has_value() || !(*chunk)->whole) break;
    // With the first chunk, so that no other source's can come between them.
    if (!std::exchange(has_preamble_, true)) format::AppendPreamble(output_);
    Note(**chunk);
    if (end_ == 0) output_ += rest.substr(0, rest.size() - after.size());
  }
  if (has_preamble_) input_.erase(0, input_.size() - rest.size());
}

void Capture::Note(const format::Chunk& chunk) {
  format::Cursor payload(chunk.payload);
  switch (chunk.kind) {
    case format::ChunkKind::kProcess:
      start_ = format::ReadProcessInfo(payload).start;
      break;
    case format::ChunkKind::kModule:
      new_modules_.push_back(format::ReadModule(payload));
      break;
    case format::ChunkKind::kEvents:
      summary_.dropped += format::ReadEventsHeader(payload).dropped;
      format::ForEachAddressIn(payload.rest(), [this](uint64_t address) {
        if (addresses_.insert(address).second)
          new_addresses_.push_back(address);
      });
      break;
    case format::ChunkKind::kEnd:
      end_ = payload.Number();
      break;
    default:
      break;
  }
}

void Capture::NameAddresses(bool all) {
  do {
    if (naming_.valid()) {
      if (!all && naming_.wait_for(std::chrono::seconds(0)) !=
                      std::future_status::ready) {
        return;
      }
      output_ += naming_.get();
    }
    if (new_modules_.empty() && new_addresses_.empty()) return;
    naming_ = std::async(
        std::launch::async, [this, modules = std::exchange(new_modules_, {}),
                             addresses = std::exchange(new_addresses_, {})] {
          // This thread's only, so that it takes no CPU that the process wants.
          setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10);
          for (const format::Module& module : modules) {
            symbolizer_.AddModule(module);
          }
          std::string chunks;
          for (const uint64_t address : addresses) {
            const format::Symbol symbol = symbolizer_.Lookup(address);
            if (!symbol.frames.empty()) format::AppendChunk(chunks, symbol);
          }
          return chunks;
        });
  } while (all);
}

}  // namespace weft::daemon
