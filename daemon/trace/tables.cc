#include "daemon/trace/tables.h"

#include <linux/audit.h>
#include <seccomp.h>

#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "observability/trace/events.h"

namespace weft::daemon {
namespace {

std::string SystemCallName(uint64_t machine, uint64_t number) {
  char* name = machine > UINT16_MAX || number > UINT16_MAX
                   ? nullptr
                   : seccomp_syscall_resolve_num_arch(
                         machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE,
                         static_cast<int>(number));
  std::string text =
      name != nullptr ? name : absl::StrCat("system call ", number);
  std::free(name);
  return text;
}

}  // namespace

Tables::Tables(Trace& trace) : trace_(trace) {
  trace.texts.resize(1);
  trace.stacks.resize(1);
  trace.sites.resize(1);
  trace.threads.resize(1);
  trace.fibers.resize(1);
}

uint32_t Tables::Text(std::string_view text) {
  if (text.empty()) return 0;
  const auto [entry, fresh] = texts_.try_emplace(text, trace_.texts.size());
  if (fresh) trace_.texts.emplace_back(text);
  return entry->second;
}

uint32_t Tables::Stack(std::string_view addresses) {
  if (addresses.empty()) return 0;
  const auto [entry, fresh] =
      stacks_.try_emplace(addresses, trace_.stacks.size());
  if (fresh) {
    Trace::Stack& stack = trace_.stacks.emplace_back();
    internal::trace::ForEachAddress(addresses, [&](uint64_t address) {
      if (stack.size() < internal::trace::kMaxFrames) {
        stack.push_back(Location(address));
      }
    });
  }
  return entry->second;
}

uint32_t Tables::Site(std::string_view file, std::string_view function,
                      uint64_t line) {
  const auto number = static_cast<uint32_t>(line);
  const auto [entry, fresh] =
      sites_.try_emplace({file, function, number}, trace_.sites.size());
  if (fresh) {
    trace_.sites.push_back({std::string(file), std::string(function), number});
  }
  return entry->second;
}

uint32_t Tables::Thread(uint64_t id) {
  if (id == 0 || id > UINT32_MAX) return 0;
  const auto [entry, fresh] = threads_.try_emplace(id, trace_.threads.size());
  if (fresh) trace_.threads.push_back({entry->first});
  return entry->second;
}

uint32_t Tables::Call(uint64_t call) {
  if (call == 0) return 0;
  const auto [entry, fresh] = calls_.try_emplace(call, trace_.texts.size());
  if (fresh) {
    trace_.texts.push_back(SystemCallName(trace_.process.machine, call - 1));
  }
  return entry->second;
}

uint32_t Tables::FindFiber(uint64_t id) {
  if (id == 0) return 0;
  const auto [entry, fresh] = fibers_.try_emplace(id, trace_.fibers.size());
  if (fresh) trace_.fibers.push_back({.id = id});
  return entry->second;
}

uint32_t Tables::Location(uint64_t address) {
  const auto [entry, fresh] =
      locations_.try_emplace(address, trace_.locations.size());
  if (fresh) trace_.locations.emplace_back().address = address;
  return entry->second;
}

}  // namespace weft::daemon
