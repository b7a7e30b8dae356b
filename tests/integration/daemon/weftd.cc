#include "tests/integration/daemon/weftd.h"

#include <civetweb.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "tests/integration/daemon/child.h"

namespace weft::testing {
namespace {

std::vector<std::string> Command(std::vector<std::string> flags) {
  flags.insert(flags.begin(), {kWeftd, "--listen=127.0.0.1:0"});
  return flags;
}

bool HasLabel(absl::string_view line, absl::string_view label) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(label, '=');
  const std::string quoted =
      absl::StrCat(parts.first, "=\"", parts.second, "\"");
  return absl::StrContains(line, "{" + quoted) ||
         absl::StrContains(line, "," + quoted);
}

}  // namespace

Response HttpGet(const std::string& address, const std::string& path,
                 const std::string& headers) {
  [[maybe_unused]] static const unsigned kFeatures = mg_init_library(0);
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(address, ':');
  std::array<char, 16384> buffer{};
  mg_connection* connection =
      mg_download(parts.first.c_str(), std::stoi(parts.second), 0,
                  buffer.data(), buffer.size(), "GET %s HTTP/1.0\r\n%s\r\n",
                  path.c_str(), headers.c_str());
  if (connection == nullptr) return {};
  Response response{mg_get_response_info(connection)->status_code, {}};
  for (int size = 0;
       (size = mg_read(connection, buffer.data(), buffer.size())) > 0;) {
    response.body.append(buffer.data(), size);
  }
  mg_close_connection(connection);
  return response;
}

std::string ReadFile(const std::string& path) {
  const std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  return (std::ostringstream() << file.rdbuf()).str();
}

std::vector<double> Metrics::Select(const std::string& selector) const {
  const std::vector<std::string> words = absl::StrSplit(selector, ' ');
  std::vector<double> values;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (line.substr(0, line.find_first_of("{ ")) == words[0] &&
        std::all_of(words.begin() + 1, words.end(),
                    [&](const auto& label) { return HasLabel(line, label); })) {
      values.push_back(std::stod(std::string(line.substr(line.rfind(' ')))));
    }
  }
  return values;
}

double Metrics::Sum(const std::string& selector) const {
  const std::vector<double> values = Select(selector);
  return values.empty() ? NAN : std::reduce(values.begin(), values.end());
}

Weftd::Weftd(std::vector<std::string> flags, const ChildOptions& options)
    : Child(Command(std::move(flags)), options),
      address_(Await("serving http://")) {
  address_.resize(address_.find('/'));
}

Metrics Weftd::Scrape() const {
  Response response = HttpGet(address_, "/metrics");
  if (response.status != 200) {
    throw std::runtime_error("weftd does not answer:\n" + Output());
  }
  return {std::move(response.body)};
}

Metrics Weftd::ScrapeWith(const std::string& selector) const {
  Metrics metrics;
  if (!Eventually([&] { return (metrics = Scrape()).Has(selector); })) {
    throw std::runtime_error("no " + selector + " in:\n" + metrics.text +
                             Output());
  }
  return metrics;
}

std::string PidFlag(const Child& child) {
  return absl::StrCat("--pid=", child.pid());
}

std::string PidLabel(const Child& child) {
  return absl::StrCat(" pid=", child.pid());
}

}  // namespace weft::testing
