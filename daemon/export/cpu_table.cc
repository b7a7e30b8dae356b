#include "daemon/export/cpu_table.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "daemon/trace/words.h"
#include "daemon/watch/text.h"

namespace weft::daemon {
namespace {

struct Group {
  double millis = 0;
  size_t fibers = 0;
  std::string site;
  std::string name;
};

std::vector<Group> GroupSamples(const Trace& trace) {
  std::map<uint32_t, double> millis_by_fiber;
  for (const Trace::Sample& sample : trace.samples) {
    millis_by_fiber[sample.fiber] += static_cast<double>(sample.cpu) / 1e6;
  }
  std::vector<Group> groups;
  std::map<std::pair<std::string, uint32_t>, size_t> indexes;
  for (const auto& [index, millis] : millis_by_fiber) {
    if (index == 0) continue;
    const Trace::Fiber& fiber = trace.fibers[index];
    const std::string& name = trace.texts[fiber.name];
    const auto [known, added] =
        indexes.try_emplace({name, fiber.site}, groups.size());
    if (added) {
      groups.push_back({0, 0, SiteWords(trace, fiber.site),
                        name.empty() ? "-" : PrintableText(name)});
    }
    groups[known->second].millis += millis;
    groups[known->second].fibers += 1;
  }
  if (millis_by_fiber.contains(0)) {
    groups.push_back({millis_by_fiber[0], 0, "-", "(the scheduler)"});
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::millis);
  return groups;
}

}  // namespace

std::string CpuTable(const Trace& trace, size_t rows) {
  std::vector<Group> groups = GroupSamples(trace);
  if (groups.empty()) return "No CPU samples were taken.\n";
  if (groups.size() > rows + 1) {
    Group rest{0, 0, "-", absl::StrCat("(", groups.size() - rows, " more)")};
    for (; groups.size() > rows; groups.pop_back()) {
      rest.millis += groups.back().millis;
      rest.fibers += groups.back().fibers;
    }
    groups.push_back(rest);
  }
  double total = 0;
  int width = 10;
  for (const Group& group : groups) {
    total += group.millis;
    width = std::max<int>(width, group.site.size());
  }
  std::string table = absl::StrFormat("    CPU ms  SHARE  FIBERS  %-*s  NAME\n",
                                      width, "SPAWNED AT");
  for (const Group& group : groups) {
    absl::StrAppendFormat(&table, "%10.1f %5.1f%% %7d  %-*s  %s\n",
                          group.millis,
                          total > 0 ? 100 * group.millis / total : 0,
                          group.fibers, width, group.site, group.name);
  }
  return table;
}

}  // namespace weft::daemon
