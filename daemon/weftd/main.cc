#include <malloc.h>
#include <pthread.h>

#include <csignal>
#include <cstdint>
#include <ctime>
#include <iostream>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "cli/flags.h"
#include "daemon/metrics/exporter.h"
#include "daemon/watch/watcher.h"
#include "daemon/weftd/server.h"
#include "ebpf/probes.h"
#include "observability/snapshot.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:9338",
          "ADDRESS:PORT for /metrics and /healthz. Port 0 takes a free one.");
ABSL_FLAG(std::string, pid, weft::daemon::kAllPids,
          "Watch only these processes, such as 12,34.");
ABSL_FLAG(bool, ebpf, true, "Load the eBPF probes. --noebpf does without.");
ABSL_FLAG(bool, list_metrics, false, "Describe every metric, and exit.");

namespace weft::daemon {
namespace {

constexpr absl::Duration kSearchInterval = absl::Milliseconds(500);

void Log(absl::string_view message) {
  std::cerr << absl::StrCat("weftd: ", message, "\n");
}

std::unique_ptr<ebpf::Probes> LoadProbes() {
  if (!absl::GetFlag(FLAGS_ebpf)) return nullptr;
  absl::StatusOr<std::unique_ptr<ebpf::Probes>> probes = ebpf::Probes::Load();
  if (probes.ok()) return *std::move(probes);
  Log(absl::StrCat("running without eBPF: ", probes.status().message()));
  return nullptr;
}

absl::Status Search(Watcher& watcher, ebpf::Probes* probes) {
  const absl::StatusOr<std::vector<std::string>> skipped = watcher.Refresh();
  if (!skipped.ok()) return skipped.status();
  for (const std::string& message : *skipped) Log(message);
  if (probes == nullptr) return absl::OkStatus();
  std::vector<ebpf::Target> targets;
  for (const auto& process : watcher.Running()) {
    targets.push_back(
        {process->id(), process->pid(), process->segment().header.address,
         static_cast<uint32_t>(AllProcs(process->segment()).size())});
  }
  probes->Watch(targets);
  return absl::OkStatus();
}

absl::Status Serve() {
  // Blocked before any thread starts, so that only the loop below takes them.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  signal(SIGPIPE, SIG_IGN);
  // Or each server thread would keep a whole scrape's worth of free memory.
  mallopt(M_ARENA_MAX, 1);

  const absl::StatusOr<std::set<pid_t>> pids =
      ParsePids(absl::GetFlag(FLAGS_pid));
  if (!pids.ok()) return pids.status();
  Watcher watcher(*pids);
  const std::unique_ptr<ebpf::Probes> probes = LoadProbes();
  if (absl::Status first = Search(watcher, probes.get()); !first.ok()) {
    return first;
  }
  const absl::StatusOr<std::unique_ptr<Server>> server =
      Server::Start(absl::GetFlag(FLAGS_listen),
                    std::make_shared<Exporter>(watcher, probes.get()));
  if (!server.ok()) return server.status();
  Log(absl::StrCat("serving http://", (*server)->address(), "/metrics"));

  const timespec interval = absl::ToTimespec(kSearchInterval);
  absl::Status last;
  while (sigtimedwait(&stop, nullptr, &interval) < 0) {
    const absl::Status status = Search(watcher, probes.get());
    if (status.ok()) Server::NoteHealthy();
    if (!status.ok() && status != last) Log(status.message());
    last = status;
  }
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  cli::ParseFlags(argc, argv, "weftd",
                  "Exports the scheduler metrics of this machine's Weft "
                  "processes to Prometheus.");
  if (absl::GetFlag(FLAGS_list_metrics)) {
    std::cout << MetricsReference();
    return 0;
  }
  const absl::Status status = Serve();
  if (!status.ok()) Log(status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace weft::daemon

int main(int argc, char** argv) { return weft::daemon::Main(argc, argv); }
