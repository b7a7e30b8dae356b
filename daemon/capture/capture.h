// Receives a trace from a running process, and adds the names of its frames, so
// that the process need not.

#ifndef WEFT_DAEMON_CAPTURE_CAPTURE_H_
#define WEFT_DAEMON_CAPTURE_CAPTURE_H_

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "daemon/trace/symbols.h"
#include "daemon/trace/trace.h"
#include "observability/mailbox.h"
#include "observability/trace/chunks.h"

namespace weft::daemon {

class Capture {
 public:
  // The process is tracing when this returns.
  static absl::StatusOr<std::unique_ptr<Capture>> Start(
      pid_t pid, internal::Request request, absl::Duration duration);

  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  struct Hooks {
    // Once it is set, the trace ends there, whole.
    const std::atomic<bool>* interrupted = nullptr;
    // Called often, to append whole chunks from another source.
    std::function<void(std::string&)> add{};
  };

  struct Summary {
    uint64_t bytes = 0;
    uint64_t dropped = 0;
    std::string cut;  // Why the trace lacks its end; empty if it is whole.
  };

  // Writes the trace as it arrives, and stops if `out` fails.
  Summary WriteTo(std::ostream& out, const Hooks& hooks);

  // Or else, keeps it in memory.
  absl::StatusOr<Trace> Read(const Hooks& hooks);

 private:
  Capture(pid_t pid, int pipe, absl::Duration duration);

  void Receive();
  void TakeChunks();
  void Note(const internal::trace::Chunk& chunk);
  void NameAddresses(bool all);

  const int pipe_;
  const absl::Time began_ = absl::Now();
  absl::Time give_up_;
  std::string input_;
  std::string output_;
  bool has_preamble_ = false;
  uint64_t start_ = 0;
  uint64_t end_ = 0;  // 0 until it is known.
  Summary summary_;

  // Reading debug information can take seconds, in which the process would drop
  // events, so another thread does it.
  Symbolizer symbolizer_;
  std::future<std::string> naming_;
  std::vector<internal::trace::Module> new_modules_;
  std::vector<uint64_t> new_addresses_;
  absl::flat_hash_set<uint64_t> addresses_;
};

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_CAPTURE_CAPTURE_H_
