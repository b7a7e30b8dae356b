// abseil's flags, with the --help and --version that all Weft's programs have.

#ifndef WEFT_CLI_FLAGS_H_
#define WEFT_CLI_FLAGS_H_

#include <string>
#include <vector>

namespace weft::cli {

// For a program that takes only flags. Ends the process after --help, --version
// or a mistake.
void ParseFlags(int argc, char** argv, const std::string& program,
                const std::string& summary);

// The same for one that writes its own `help`. Returns the other arguments.
std::vector<std::string> ParseCommandLine(int argc, char** argv,
                                          const std::string& program,
                                          const std::string& help);

}  // namespace weft::cli

#endif  // WEFT_CLI_FLAGS_H_
