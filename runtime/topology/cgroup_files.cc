#include "runtime/topology/cgroup_files.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace weft::internal {
namespace {

using Words = std::vector<absl::string_view>;

bool NamesCpuController(absl::string_view list) {
  const Words names = absl::StrSplit(list, ',');
  return std::ranges::contains(names, "cpu");
}

struct Membership {
  bool v1;
  absl::string_view path;
};

// A controller that is bound to a v1 hierarchy is absent from the v2 one.
std::optional<Membership> FindMembership(absl::string_view cgroup) {
  std::optional<Membership> unified;
  for (absl::string_view line : absl::StrSplit(cgroup, '\n')) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (NamesCpuController(fields[1])) return Membership{true, fields[2]};
    if (fields[0] == "0") unified = Membership{false, fields[2]};
  }
  return unified;
}

std::string UnescapeMountPath(absl::string_view path) {
  return absl::StrReplaceAll(
      path,
      {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

struct Mount {
  std::string root;  // The cgroup that appears at `point`.
  std::string point;
};

std::vector<Mount> FindMounts(absl::string_view mountinfo, bool v1) {
  std::vector<Mount> mounts;
  for (absl::string_view line : absl::StrSplit(mountinfo, '\n')) {
    // A container host has thousands of other mounts, so skip them cheaply.
    const size_t dash = line.find(v1 ? " - cgroup " : " - cgroup2 ");
    if (dash == absl::string_view::npos) continue;
    const Words fields = absl::StrSplit(line.substr(0, dash), ' ');
    if (fields.size() < 5) continue;
    if (v1 && !NamesCpuController(line.substr(line.rfind(' ') + 1))) continue;
    Mount mount{UnescapeMountPath(fields[3]), UnescapeMountPath(fields[4])};
    // A later mount hides an earlier one at the same place.
    std::erase_if(mounts,
                  [&](const Mount& old) { return old.point == mount.point; });
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

// The directories from `path` up to the mount point; none if the mount does
// not hold `path`.
std::vector<std::string> DirectoriesIn(const Mount& mount,
                                       absl::string_view path) {
  if (!absl::ConsumePrefix(&path, absl::StripSuffix(mount.root, "/")) ||
      !(path.empty() || absl::StartsWith(path, "/"))) {
    return {};
  }
  std::vector<std::string> directories = {mount.point};
  for (absl::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    // The kernel writes ".." for a cgroup outside the reader's namespace.
    if (name == "..") return {};
    directories.push_back(absl::StrCat(directories.back(), "/", name));
  }
  std::ranges::reverse(directories);
  return directories;
}

}  // namespace

CpuCgroups FindCpuCgroups(absl::string_view cgroup,
                          absl::string_view mountinfo) {
  const std::optional<Membership> member = FindMembership(cgroup);
  if (!member) return {};
  CpuCgroups found;
  found.v1 = member->v1;
  for (const Mount& mount : FindMounts(mountinfo, member->v1)) {
    // The mount that shows the most ancestors shows the most limits.
    std::vector<std::string> directories = DirectoriesIn(mount, member->path);
    if (directories.size() > found.directories.size()) {
      found.directories = std::move(directories);
    }
  }
  return found;
}

double ParseQuota(absl::string_view text) {
  const Words words =
      absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  int64_t quota = 0;
  int64_t period = 0;
  if (words.size() != 2 || !absl::SimpleAtoi(words[0], &quota) ||
      !absl::SimpleAtoi(words[1], &period) || quota <= 0 || period <= 0) {
    return 0;
  }
  return static_cast<double>(quota) / static_cast<double>(period);
}

int64_t ParseStat(absl::string_view text, absl::string_view key) {
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    int64_t value = 0;
    if (absl::ConsumePrefix(&line, key) && absl::ConsumePrefix(&line, " ") &&
        absl::SimpleAtoi(line, &value) && value >= 0) {
      return value;
    }
  }
  return 0;
}

}  // namespace weft::internal
