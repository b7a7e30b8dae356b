#include <algorithm>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/flags/reflection.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/flags.h"
#include "daemon/weftctl/commands.h"

namespace weft::ctl {
namespace {

// The help for each flag, by its name.
using Flags = std::map<std::string, std::string>;

struct Command {
  std::string name;  // One word or two.
  const char* arguments;
  const char* summary;
  absl::Status (*run)(const Arguments&);
  // Those of flags.cc that it takes. An empty help stands for the flag's own.
  Flags shared_flags;
};

std::vector<Command> Commands() {
  const char* const trace_file =
      "The file to write. The default is weft-PID.trace.";
  return {
      {"dump",
       "",
       "Prints every fiber of a running process, with its stack.",
       RunDump,
       {{"pid", ""}}},
      {"profile",
       "",
       "Samples the CPU use of a running process, by fiber.",
       RunProfile,
       {{"pid", ""},
        {"seconds", ""},
        {"out", "The file for pprof. The default is weft-PID.pprof."}}},
      {"top",
       "",
       "Shows the Ps, queues, steals and latencies of Weft processes.",
       RunTop,
       {{"pid", "Show only these processes, such as 12,34."}}},
      {"topology",
       "",
       "Shows the Ps that a program started here would get, and why.",
       RunTopology,
       {}},
      {"trace explain",
       "FILE",
       "Lists the worst scheduling delays in a trace, with their causes.",
       RunTraceExplain,
       {}},
      {"trace export",
       "FILE",
       "Converts a trace for Perfetto or pprof, and prints the new file's "
       "path.",
       RunTraceExport,
       {{"out",
         "The file to write. The default is FILE.pftrace or "
         "FILE.FORMAT.pprof."}}},
      {"trace record",
       "",
       "Traces a running process. Ctrl-C ends the trace early.",
       RunTraceRecord,
       {{"pid", ""}, {"seconds", ""}, {"out", trace_file}}},
      {"trace save",
       "",
       "Saves what the flight recorder of a running process holds.",
       RunTraceSave,
       {{"pid", ""}, {"out", trace_file}}},
      {"trace view",
       "FILE",
       "Makes a trace into a web page that needs no network, and prints its "
       "path.",
       RunTraceView,
       {{"out", "The file to write. The default is FILE.html."}}},
  };
}

// The commands that `words` begin with, or else those that begin as they do.
std::vector<Command> Matching(const Arguments& words) {
  std::vector<Command> group;
  for (const Command& command : Commands()) {
    const Arguments name = absl::StrSplit(command.name, ' ');
    const auto differs = std::ranges::mismatch(name, words).in1;
    if (differs == name.end()) return {command};
    if (differs != name.begin()) group.push_back(command);
  }
  return group;
}

Flags FlagsOf(const Command& command) {
  const std::string file = absl::StrCat(
      "weftctl/", absl::StrReplaceAll(command.name, {{" ", "_"}}), ".cc");
  Flags flags = command.shared_flags;
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    const std::string key(name);
    if (absl::EndsWith(flag->Filename(), file) ||
        (flags.contains(key) && flags[key].empty())) {
      flags[key] = flag->Help();
    }
  }
  return flags;
}

std::string Help(const Command& command) {
  std::string text =
      absl::StrCat("weftctl ", command.name, " [FLAGS] ", command.arguments,
                   "\n  ", command.summary, "\n");
  for (const auto& [name, help] : FlagsOf(command)) {
    absl::StrAppend(&text, "  --", name, "\n      ", help, "\n");
  }
  return text;
}

// For `commands`, or for all if there are none.
std::string Help(const std::vector<Command>& commands) {
  std::vector<std::string> parts;
  if (commands.empty()) {
    parts.emplace_back("Usage: weftctl COMMAND [FLAGS] | --help | --version\n");
  }
  for (const Command& command : commands.empty() ? Commands() : commands) {
    parts.push_back(Help(command));
  }
  return absl::StrJoin(parts, "\n");
}

// abseil has parsed the flags of all commands alike.
absl::Status CheckFlags(const Command& command, const Arguments& typed) {
  const Flags own = FlagsOf(command);
  for (const std::string& word : typed) {
    if (word == "--") break;
    absl::string_view name = absl::string_view(word).substr(0, word.find('='));
    if (!absl::ConsumePrefix(&name, "-")) continue;
    absl::ConsumePrefix(&name, "-");
    if (absl::FindCommandLineFlag(name) == nullptr) {
      absl::ConsumePrefix(&name, "no");
    }
    if (absl::FindCommandLineFlag(name) != nullptr &&
        !own.contains(std::string(name))) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--", name,
          " is not one of this command's flags, which --help lists"));
    }
  }
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  const Arguments typed(argv + 1, argv + argc);
  const Arguments words =
      cli::ParseCommandLine(argc, argv, "weftctl", Help(Matching(typed)));

  const std::vector<Command> matching = Matching(words);
  const bool two = !matching.empty() && matching[0].name != words[0];
  const size_t length = std::min<size_t>(two ? 2 : 1, words.size());
  const std::string name =
      absl::StrJoin(words.begin(), words.begin() + length, " ");
  if (matching.empty() || matching[0].name != name) {
    if (length > (two ? 1 : 0)) {
      std::cerr << "weftctl: unknown command \"" << absl::CHexEscape(name)
                << "\"\n";
    }
    std::cerr << Help(matching);
    return 2;
  }
  absl::Status status = CheckFlags(matching[0], typed);
  if (status.ok()) {
    status = matching[0].run({words.begin() + length, words.end()});
  }
  if (!std::cout.flush()) {
    status.Update(absl::DataLossError("cannot write to standard output"));
  }
  if (status.ok()) return 0;
  std::cerr << "weftctl " << name << ": " << status.message() << "\n";
  return 1;
}

}  // namespace
}  // namespace weft::ctl

int main(int argc, char** argv) { return weft::ctl::Main(argc, argv); }
