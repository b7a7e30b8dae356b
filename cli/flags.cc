#include "cli/flags.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "weft_version.h"

namespace weft::cli {

void ParseFlags(int argc, char** argv, const std::string& program,
                const std::string& summary) {
  std::string help = absl::StrCat(
      "Usage: ", program, " [FLAGS] | --help | --version\n", summary, "\n");
  const auto flags = absl::GetAllFlags();
  for (const auto& [name, flag] : std::map(flags.begin(), flags.end())) {
    if (absl::StrContains(flag->Filename(), "absl/")) continue;
    absl::StrAppend(&help, "  --", name, "=", flag->DefaultValue(), "\n      ",
                    flag->Help(), "\n");
  }
  const std::vector<std::string> words =
      ParseCommandLine(argc, argv, program, help);
  if (!words.empty()) {
    std::cerr << program << ": unexpected argument \""
              << absl::CHexEscape(words[0]) << "\"; see --help\n";
    std::exit(2);
  }
}

std::vector<std::string> ParseCommandLine(int argc, char** argv,
                                          const std::string& program,
                                          const std::string& help) {
  // abseil's own --help exits with a failure.
  if (std::any_of(argv + 1, argv + argc, [](absl::string_view argument) {
        return argument == "--help" || argument == "-h";
      })) {
    std::cout << help;
    std::exit(0);
  }
  absl::FlagsUsageConfig config;
  config.version_string = [program] { return program + " " WEFT_VERSION "\n"; };
  absl::SetFlagsUsageConfig(config);
  absl::SetProgramUsageMessage(help);
  const std::vector<char*> words = absl::ParseCommandLine(argc, argv);
  return {words.begin() + 1, words.end()};
}

}  // namespace weft::cli
