#include "runtime/settings/environment.h"

#include <array>
#include <cstdlib>
#include <limits>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace weft::internal {
namespace {

// Each parser leaves the environment alone when it returns false.
using Parser = bool (*)(absl::string_view, Environment&);

template <auto kField, int kMin, int kMax = std::numeric_limits<int>::max()>
bool Integer(absl::string_view text, Environment& environment) {
  int value = 0;
  if (!absl::SimpleAtoi(text, &value) || value < kMin || value > kMax)
    return false;
  environment.*kField = value;
  return true;
}

template <auto kField>
bool Switch(absl::string_view text, Environment& environment) {
  return absl::SimpleAtob(text, &(environment.*kField));
}

template <auto kField, int64_t kMinMicros, int64_t kMaxMicros>
bool Time(absl::string_view text, Environment& environment) {
  const std::string plain = absl::StrReplaceAll(
      absl::AsciiStrToLower(text), {{" ", ""}, {"µ", "u"}, {"μ", "u"}});
  absl::Duration value;
  if (!absl::ParseDuration(plain, &value) ||
      value < absl::Microseconds(kMinMicros) ||
      value > absl::Microseconds(kMaxMicros)) {
    return false;
  }
  environment.*kField = value;
  return true;
}

template <auto kField>
bool Path(absl::string_view text, Environment& environment) {
  if (!text.empty()) environment.*kField = std::string(text);
  return !text.empty();
}

bool Idle(absl::string_view text, Environment& environment) {
  const bool poll = absl::EqualsIgnoreCase(text, "poll");
  if (!poll && !absl::EqualsIgnoreCase(text, "sleep")) return false;
  environment.poll = poll;
  return true;
}

// In the kernel's notation.
template <auto kField>
bool Cpus(absl::string_view text, Environment& environment) {
  constexpr int kLastCpu = 8191;
  std::set<int> cpus;
  for (absl::string_view range : absl::StrSplit(text, ',')) {
    const size_t dash = range.find('-');
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(range.substr(0, dash), &first) ||
        !absl::SimpleAtoi(dash == range.npos ? range : range.substr(dash + 1),
                          &last) ||
        first > last || last > kLastCpu) {
      return false;
    }
    while (first <= last) cpus.insert(first++);
  }
  (environment.*kField).assign(cpus.begin(), cpus.end());
  return true;
}

bool Seed(absl::string_view text, Environment& environment) {
  uint64_t seed = 0;
  if (!absl::SimpleAtoi(text, &seed)) return false;
  environment.seed = seed;
  return true;
}

struct Setting {
  const char* name;
  Parser parse;
  const char* expected;
};

constexpr Setting kMaxProcsVariable = {
    "WEFTMAXPROCS", Integer<&Environment::max_procs, 1>, "a positive integer"};

constexpr auto kDebugKeys = std::to_array<Setting>({
    {"schedtrace", Integer<&Environment::schedtrace_ms, 0>,
     "a number of milliseconds"},
    {"scheddetail", Switch<&Environment::scheddetail>, "0 or 1"},
    {"slice", Time<&Environment::slice, 100, 3'600'000'000>,
     "a time from 100us to 1h, such as 2ms"},
    {"maxthreads", Integer<&Environment::max_threads, 1>, "a positive integer"},
    {"idle", Idle, "poll or sleep"},
    {"pollcpus", Cpus<&Environment::poll_cpus>, "CPUs, such as 2,4-7"},
    {"monitorcpus", Cpus<&Environment::monitor_cpus>, "CPUs, such as 0-1"},
    {"prefault", Integer<&Environment::prefaulted_stacks, 0>,
     "a number of stacks"},
    {"lockstacks", Integer<&Environment::locked_stacks, 0>,
     "a number of stacks"},
    {"trace", Path<&Environment::trace>, "a file"},
    {"tracebuffer", Integer<&Environment::trace_buffer_mib, 1, 1024>,
     "a number of MiB from 1 to 1024"},
    {"flight", Path<&Environment::flight>, "a directory"},
    {"flightdelay", Time<&Environment::flight_delay, 1, 3'600'000'000>,
     "a time from 1us to 1h, such as 20ms"},
    {"seed", Seed, "an integer from 0 up"},
    {"seeds", Integer<&Environment::seeds, 1>, "a positive integer"},
});

std::string Quoted(absl::string_view text) {
  constexpr size_t kMaxShown = 64;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kMaxShown)),
                      text.size() > kMaxShown ? "\"..." : "\"");
}

void Apply(const Setting& setting, absl::string_view context,
           absl::string_view value, Environment& environment) {
  if (setting.parse(value, environment)) return;
  environment.warnings.push_back(absl::StrCat(context, "ignoring ",
                                              setting.name, "=", Quoted(value),
                                              ": expected ", setting.expected));
}

void ApplyDebugItem(absl::string_view item, Environment& environment) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(item, absl::MaxSplits('=', 1));
  const absl::string_view key = absl::StripAsciiWhitespace(parts.first);
  for (const Setting& setting : kDebugKeys) {
    if (absl::EqualsIgnoreCase(key, setting.name)) {
      Apply(setting, "WEFTDEBUG: ", absl::StripAsciiWhitespace(parts.second),
            environment);
      return;
    }
  }
  const auto append_name = [](std::string* out, const Setting& setting) {
    out->append(setting.name);
  };
  environment.warnings.push_back(absl::StrCat(
      "WEFTDEBUG: ignoring unknown key ", Quoted(key), ": the keys are ",
      absl::StrJoin(kDebugKeys, ", ", append_name)));
}

// A comma ends an item, unless it is within a list of CPUs.
std::vector<std::string> SplitItems(absl::string_view debug) {
  std::vector<std::string> items;
  bool in_list = false;
  for (absl::string_view part :
       absl::StrSplit(debug, absl::ByAnyChar(",\n"), absl::SkipWhitespace())) {
    part = absl::StripAsciiWhitespace(part);
    if (in_list && absl::ascii_isdigit(part[0])) {
      absl::StrAppend(&items.back(), ",", part);
    } else {
      items.emplace_back(part);
      in_list = absl::EndsWithIgnoreCase(
          absl::StripAsciiWhitespace(part.substr(0, part.find('='))), "cpus");
    }
  }
  return items;
}

absl::string_view Variable(const char* name) {
  return absl::NullSafeStringView(std::getenv(name));
}

}  // namespace

Environment ParseEnvironment(absl::string_view max_procs,
                             absl::string_view debug,
                             absl::string_view service) {
  Environment environment;
  max_procs = absl::StripSuffix(absl::StripAsciiWhitespace(max_procs), ",");
  if (!max_procs.empty()) Apply(kMaxProcsVariable, "", max_procs, environment);
  for (const std::string& item : SplitItems(debug)) {
    ApplyDebugItem(item, environment);
  }
  environment.service = std::string(absl::StripAsciiWhitespace(service));
  return environment;
}

Environment ReadEnvironment() {
  return ParseEnvironment(Variable(kMaxProcsVariable.name),
                          Variable("WEFTDEBUG"), Variable("WEFTSERVICE"));
}

}  // namespace weft::internal
