#include "runtime/inspect/inspector.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "observability/shared_memory.h"
#include "observability/trace/dump.h"
#include "runtime/base/report.h"
#include "runtime/inspect/census.h"
#include "runtime/inspect/function_names.h"
#include "runtime/inspect/quit.h"
#include "runtime/sched/outsider.h"

namespace weft::internal {
namespace {

// Then the program's own trace, and a flight recording.
static_assert(kMaxClients + 2 < trace::EventRing::kMinBlocks);

absl::Status ClosedError() {
  return absl::FailedPreconditionError("the runtime has stopped");
}

}  // namespace

Inspector::Inspector(Scheduler& scheduler) : scheduler_(scheduler) {
  // SharedSegment has already said why, if this fails.
  const absl::StatusOr<SharedMemory> shared =
      CreateSharedMemory(kMailboxName, sizeof(Mailbox), Writers::kOwner);
  if (shared.ok()) {
    madvise(shared->address, sizeof(Mailbox), MADV_DONTFORK);
    mailbox_ = static_cast<Mailbox*>(shared->address);
    mailbox_fd_.store(shared->fd);
  }
  mailbox_->version.store(kMailboxVersion);
  CatchQuit(*mailbox_);
}

Inspector::~Inspector() {
  Close();
  if (mailbox_ != &unshared_) munmap(mailbox_, sizeof(Mailbox));
}

void Inspector::Unpublish() {
  if (const int fd = mailbox_fd_.exchange(-1); fd >= 0) close(fd);
}

void Inspector::Close() {
  Unpublish();
  StopCatchingQuit(*mailbox_);
  clients_.clear();
  const std::lock_guard hold(mutex_);
  closed_ = true;
  own_.reset();
  recorder_.reset();
}

absl::Status Inspector::StartTrace(const std::string& path) {
  const std::lock_guard hold(mutex_);
  if (closed_) return ClosedError();
  if (own_ != nullptr) {
    return absl::FailedPreconditionError(
        "a trace has been started and not stopped");
  }
  absl::StatusOr<std::unique_ptr<Sink>> sink = Sink::Create(path);
  if (!sink.ok()) return sink.status();
  absl::StatusOr<std::unique_ptr<Recording>> started = Recording::Start(
      scheduler_, *std::move(sink),
      {.content = {.events = true, .samples = &sampler_, .symbols = true},
       .snapshot = Stacks::kResting,
       .duration = kNever,
       .reports = true});
  if (!started.ok()) return started.status();
  own_ = *std::move(started);
  return absl::OkStatus();
}

absl::Status Inspector::StopTrace() {
  const std::lock_guard hold(mutex_);
  if (own_ == nullptr) {
    return absl::FailedPreconditionError("no trace has been started");
  }
  return std::exchange(own_, nullptr)->Stop();
}

absl::Status Inspector::StartFlightRecorder(
    const weft::trace::FlightOptions& options) {
  const std::lock_guard hold(mutex_);
  if (closed_) return ClosedError();
  if (recorder_ != nullptr) {
    return absl::FailedPreconditionError("the flight recorder is already on");
  }
  absl::StatusOr<std::unique_ptr<FlightRecorder>> started =
      FlightRecorder::Start(scheduler_, options);
  if (!started.ok()) return started.status();
  recorder_ = *std::move(started);
  return absl::OkStatus();
}

void Inspector::StopFlightRecorder() {
  const std::lock_guard hold(mutex_);
  recorder_.reset();
}

absl::StatusOr<std::string> Inspector::SaveFlight(const std::string& cause) {
  const std::lock_guard hold(mutex_);
  if (recorder_ == nullptr) {
    return absl::FailedPreconditionError("the flight recorder is off");
  }
  return recorder_->Save(cause);
}

bool Inspector::ServeUntil(int64_t deadline) {
  while (true) {
    const uint32_t bell = mailbox_->bell.load();
    if (IsQuitPending()) {
      CatchingBadAlloc([this] {
        WriteToStderr("weft: SIGQUIT: " + DumpFibers(scheduler_));
        return absl::OkStatus();
      }).IgnoreError();
      Quit();
    }
    if (!serving_.load()) return false;
    clients_.remove_if([](const auto& client) { return client->done(); });
    if (const uint32_t asked = mailbox_->asked.load();
        asked != mailbox_->answered.load()) {
      mailbox_->answer.store(Answer::kOutOfResources);
      CatchingBadAlloc([this] {
        mailbox_->answer.store(
            Accept(mailbox_->request.load(), mailbox_->nanos.load()));
        return absl::OkStatus();
      }).IgnoreError();
      mailbox_->answered.store(asked);
    }
    const int64_t left = deadline - Now();
    if (left <= 0) return true;
    AwaitBell(*mailbox_, bell, ToTimespec(left));
  }
}

void Inspector::StopServing() {
  serving_.store(false);
  RingBell(*mailbox_);
}

Answer Inspector::Accept(Request request, int64_t nanos) {
  Recording::Plan plan;
  switch (request) {
    case Request::kRecord:
      plan = {.content = {.events = true, .samples = &sampler_},
              .snapshot = Stacks::kResting,
              .duration = nanos};
      break;
    case Request::kProfile:
      plan = {.content = {.samples = &sampler_}, .duration = nanos};
      break;
    case Request::kDump:
      plan = {.snapshot = Stacks::kAll};
      break;
    case Request::kFlight: {
      const std::lock_guard hold(mutex_);
      if (recorder_ == nullptr) return Answer::kNoFlightRecorder;
      plan = recorder_->PlanFor("weftctl asked");
      break;
    }
    default:
      return Answer::kUnknownRequest;
  }
  plan.awaits_reader = true;
  if (clients_.size() == kMaxClients) return Answer::kBusy;
  absl::StatusOr<std::unique_ptr<Sink>> pipe = Sink::CreatePipe();
  if (!pipe.ok()) return Answer::kOutOfResources;
  mailbox_->pipe.store((*pipe)->fd());
  absl::StatusOr<std::unique_ptr<Recording>> started =
      Recording::Start(scheduler_, *std::move(pipe), std::move(plan));
  if (!started.ok()) return Answer::kOutOfResources;
  clients_.push_back(*std::move(started));
  return Answer::kAccepted;
}

std::string DumpFibers(Scheduler& scheduler) {
  trace::Dump dump;
  TakeCensus(scheduler, Stacks::kAll, [&](const Sighting& seen) {
    const std::string call =
        seen.call >= 0 ? absl::StrCat("system call ", seen.call) : "";
    dump.Add({.id = seen.id,
              .name = seen.name,
              .state = seen.state,
              .reason = seen.reason,
              .call = call,
              // Real time means nothing in a simulation, and would differ in a
              // replay.
              .age = scheduler.config.simulation == nullptr ? seen.age : 0,
              .site_file = seen.site.file_name(),
              .site_line = seen.site.line(),
              .stack = seen.stack});
  });
  Symbols symbols = NameFamiliarAddresses(dump.Frames());
  return dump.Format([&](uint64_t frame) {
    return trace::Symbol{frame, std::move(symbols[frame].frames)};
  });
}

}  // namespace weft::internal
