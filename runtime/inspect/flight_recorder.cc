#include "runtime/inspect/flight_recorder.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <map>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "runtime/base/report.h"

namespace weft::internal {
namespace {

namespace fs = std::filesystem;

// Between them come the time and the PID, so names sort by age.
constexpr char kPrefix[] = "weft-flight-";
constexpr char kSuffix[] = ".trace";

}  // namespace

FlightRecorder::FlightRecorder(Scheduler& scheduler,
                               weft::trace::FlightOptions options,
                               fs::path directory)
    : scheduler_(scheduler),
      options_(std::move(options)),
      directory_(std::move(directory)) {}

absl::StatusOr<std::unique_ptr<FlightRecorder>> FlightRecorder::Start(
    Scheduler& scheduler, const weft::trace::FlightOptions& options) {
  const char* problem =
      options.directory.empty()      ? "directory is empty"
      : options.delay.nanos() <= 0   ? "delay is not positive"
      : options.history.nanos() <= 0 ? "history is not positive"
      : options.max_bytes < 1 << 20  ? "max_bytes is under 1 MiB"
                                     : nullptr;
  if (problem != nullptr) {
    return absl::InvalidArgumentError(absl::StrCat("FlightOptions::", problem));
  }
  // Absolute, as the program may change its directory.
  std::error_code error;
  const fs::path directory = fs::absolute(options.directory, error);
  if (!error) fs::create_directories(directory, error);
  if (error || access(directory.c_str(), W_OK | X_OK) != 0) {
    return absl::ErrnoToStatus(
        error ? error.value() : errno,
        absl::StrCat("cannot save to \"", absl::CHexEscape(options.directory),
                     "\""));
  }
  std::unique_ptr<FlightRecorder> made(
      new FlightRecorder(scheduler, options, directory));
  absl::Status status = scheduler.tracer.Acquire(Tracer::kEvents);
  if (!status.ok()) return status;
  made->acquired_ = true;
  scheduler.tracer.TakeDelay();
  scheduler.tracer.WatchForDelay(options.delay.nanos());
  status = made->thread_.Start("weft-recorder", scheduler.counters().threads,
                               [&self = *made] { self.Run(); });
  if (!status.ok()) return status;
  return made;
}

FlightRecorder::~FlightRecorder() {
  Tracer& tracer = scheduler_.tracer;
  stopping_.store(true);
  tracer.delay_seen.Notify();
  thread_.Join();
  tracer.WatchForDelay(kNever);
  if (acquired_) tracer.Release(Tracer::kEvents);
}

void FlightRecorder::Run() {
  Tracer& tracer = scheduler_.tracer;
  int64_t paused_until = kNever;
  for (bool last = false; !last;) {
    if (!stopping_.load() && !tracer.delay_seen.Wait(paused_until)) {
      paused_until = kNever;
      tracer.WatchForDelay(options_.delay.nanos());
    }
    last = stopping_.load();
    const std::optional<Tracer::Delay> delay = tracer.TakeDelay();
    if (!delay.has_value()) continue;
    const absl::Status status = CatchingBadAlloc([&] {
      const std::string cause = absl::StrCat(
          "fiber ", delay->fiber, " waited ",
          absl::FormatDuration(absl::Microseconds(delay->nanos / kMicrosecond)),
          " to run");
      const absl::StatusOr<std::string> path = Save(cause);
      if (path.ok()) Report("%s: see %s", cause, absl::CHexEscape(*path));
      return path.status();
    });
    if (!status.ok()) Report("the flight recorder: %s", status.message());
    paused_until = After(options_.pause.nanos());
  }
}

Recording::Plan FlightRecorder::PlanFor(const std::string& cause) const {
  return {.content = {.events = true,
                      .history = options_.history.nanos(),
                      .cause = cause},
          .snapshot = Stacks::kResting};
}

absl::StatusOr<std::string> FlightRecorder::Save(const std::string& cause) {
  const std::lock_guard hold(saving_);
  const fs::path path =
      directory_ /
      absl::StrCat(kPrefix,
                   absl::FormatTime("%Y%m%dT%H%M%E6SZ", absl::Now(),
                                    absl::UTCTimeZone()),
                   "-", getpid(), kSuffix);
  absl::StatusOr<std::unique_ptr<Sink>> sink = Sink::Create(path);
  if (!sink.ok()) return sink.status();
  Recording::Plan plan = PlanFor(cause);
  plan.content.symbols = true;
  plan.content.max_size = options_.max_bytes;
  const absl::StatusOr<std::unique_ptr<Recording>> recording =
      Recording::Start(scheduler_, *std::move(sink), std::move(plan));
  absl::Status status =
      recording.ok() ? (*recording)->Stop() : recording.status();
  if (!status.ok()) {
    unlink(path.c_str());
    return status;
  }
  DeleteOldest(path);
  return path.string();
}

void FlightRecorder::DeleteOldest(const fs::path& kept) const {
  std::map<fs::path, uintmax_t, std::greater<>> sizes;
  std::error_code error;
  for (fs::directory_iterator file(directory_, error), end;
       !error && file != end; file.increment(error)) {
    const std::string name = file->path().filename();
    std::error_code gone;
    const uintmax_t size = file->file_size(gone);
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix) && !gone) {
      sizes[file->path()] = size;
    }
  }
  uintmax_t total = sizes[kept];
  sizes.erase(kept);
  for (const auto& [path, size] : sizes) {
    total += size;
    if (total > options_.max_bytes) unlink(path.c_str());
  }
}

}  // namespace weft::internal
