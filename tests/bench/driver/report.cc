#include "tests/bench/driver/report.h"

#include <array>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tests/bench/common/statistics.h"
#include "tests/bench/driver/verdict.h"

namespace weft::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array kColumns = {kWeft, kGo, kTokio, kBoost, kBare};
// By Verdict::Outcome.
constexpr std::array kOutcomes = {"met", "missed", "unjudged"};

std::string Figure(double value) {
  return absl::StrFormat("%.*f", value < 10 ? 2 : int{value < 100}, value);
}

std::string Describe(const Target& target, const std::string& unit) {
  switch (target.kind) {
    case Target::kAtMost:
      return absl::StrCat("<= ", target.bound, " ", unit);
    case Target::kOverFastestPeer:
      return absl::StrCat(">= ", target.bound, "x fastest peer");
    case Target::kOverEveryRival:
      return absl::StrCat(">= ", target.bound, "x every peer and bare");
    case Target::kOverGo:
      return absl::StrCat(">= ", target.bound, "x go");
    case Target::kOverOneProc:
      return absl::StrCat(">= ", target.bound, "x own 1 P");
    case Target::kWithinBare:
      return absl::StrCat("<= ", target.bound, "x bare");
  }
  return "";
}

std::string Describe(const Verdict& verdict, const std::string& unit) {
  std::string outcome = kOutcomes.at(verdict.outcome);
  if (verdict.outcome == Verdict::kMissed) absl::AsciiStrToUpper(&outcome);
  if (verdict.value && verdict.target.kind != Target::kAtMost) {
    absl::StrAppendFormat(&outcome, " (%.3fx)", *verdict.value);
  }
  return absl::StrCat(Describe(verdict.target, unit), ": ", outcome);
}

std::string Describe(const Entry& entry) {
  if (absl::IsDeadlineExceeded(entry.status)) return "starved";
  if (!entry.status.ok()) return "FAILED";
  std::string text = Figure(Median(entry.figures));
  if (entry.figures.size() > 1) {
    absl::StrAppendFormat(&text, " ~%.0f%%", 100 * Spread(entry.figures));
  }
  return text;
}

std::string Line(const std::string& workload, const std::string& unit,
                 const std::string& procs,
                 const std::vector<std::string>& figures,
                 const std::string& lead, const std::string& targets) {
  std::string line = absl::StrFormat("%-22s %-5s %2s", workload, unit, procs);
  for (const std::string& figure : figures) {
    absl::StrAppendFormat(&line, " %11s", figure);
  }
  absl::StrAppendFormat(&line, "  %-12s %s", lead, targets);
  return absl::StrCat(absl::StripTrailingAsciiWhitespace(line), "\n");
}

Json ToJson(const Entry& entry) {
  if (!entry.status.ok()) {
    return {{"status",
             absl::IsDeadlineExceeded(entry.status) ? "starved" : "failed"},
            {"error", std::string(entry.status.message())}};
  }
  return {{"status", "ok"},
          {"median", Median(entry.figures)},
          {"spread", Spread(entry.figures)},
          {"figures", entry.figures}};
}

}  // namespace

std::string TableHeader() {
  return absl::StrCat(
      "Medians, lower is better; ~ is half the range of the runs. The lead is "
      "the fastest peer's median over Weft's.\n\n",
      Line("workload", "unit", "Ps", {kColumns.begin(), kColumns.end()}, "lead",
           "target"));
}

std::string TableRows(const Workload& workload, const Results& results) {
  std::string rows;
  for (const auto& [procs, cell] : results) {
    std::vector<std::string> figures;
    figures.reserve(kColumns.size());
    for (const char* name : kColumns) {
      figures.push_back(cell.contains(name) ? Describe(cell.at(name)) : "-");
    }
    const std::optional<Lead> lead = LeadOverFastestPeer(cell);
    const std::string targets =
        absl::StrJoin(Judge(workload.targets, results, procs), "; ",
                      [&](std::string* out, const Verdict& verdict) {
                        *out += Describe(verdict, workload.unit);
                      });
    rows +=
        Line(workload.name, workload.unit, absl::StrCat(procs), figures,
             lead ? absl::StrCat(Figure(lead->ratio), "x ", lead->peer) : "-",
             targets);
    for (const auto& [name, entry] : cell) {
      if (entry.status.ok()) continue;
      absl::StrAppend(&rows, "  ", name, ": ", entry.status.message(), "\n");
    }
  }
  return rows;
}

Json ToJson(const Workload& workload, const Results& results) {
  Json cells = Json::array();
  for (const auto& [procs, cell] : results) {
    Json json = {{"procs", procs},
                 {"contestants", Json::object()},
                 {"lead", nullptr},
                 {"targets", Json::array()}};
    for (const auto& [name, entry] : cell) {
      json["contestants"][name] = ToJson(entry);
    }
    if (const std::optional<Lead> lead = LeadOverFastestPeer(cell)) {
      json["lead"] = {{"peer", lead->peer}, {"ratio", lead->ratio}};
    }
    for (const Verdict& verdict : Judge(workload.targets, results, procs)) {
      json["targets"].push_back(
          {{"target", Describe(verdict.target, workload.unit)},
           {"bound", verdict.target.bound},
           {"value", verdict.value ? Json(*verdict.value) : Json()},
           {"verdict", kOutcomes.at(verdict.outcome)}});
    }
    cells.push_back(json);
  }
  return {{"name", workload.name}, {"unit", workload.unit}, {"cells", cells}};
}

}  // namespace weft::bench
