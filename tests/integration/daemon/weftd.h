#ifndef WEFT_TESTS_INTEGRATION_DAEMON_WEFTD_H_
#define WEFT_TESTS_INTEGRATION_DAEMON_WEFTD_H_

#include <string>
#include <vector>

#include "tests/integration/daemon/child.h"

namespace weft::testing {

inline constexpr const char* kWeftd = "daemon/weftd/weftd";
inline constexpr const char* kWeftctl = "daemon/weftctl/weftctl";
inline constexpr const char* kLoad = "examples/load/load";

struct Response {
  int status = 0;  // 0 if nothing answered.
  std::string body;
};

// `address` is IP:PORT. `headers` are whole lines.
Response HttpGet(const std::string& address, const std::string& path,
                 const std::string& headers = "");

std::string ReadFile(const std::string& path);

// A page of metrics. A selector is a name followed by any labels that must be
// present, unquoted and after spaces: "weft_steals_total pid=7 p=0".
struct Metrics {
  std::vector<double> Select(const std::string& selector) const;
  // NaN, which fails any comparison, if there is no such series.
  double Sum(const std::string& selector) const;
  bool Has(const std::string& selector) const {
    return !Select(selector).empty();
  }

  std::string text;
};

// A daemon on a free loopback port, which is serving once this is built.
class Weftd : public Child {
 public:
  explicit Weftd(std::vector<std::string> flags,
                 const ChildOptions& options = {});

  const std::string& address() const { return address_; }
  Metrics Scrape() const;
  // The first scrape that has such a series. Throws if none does.
  Metrics ScrapeWith(const std::string& selector) const;

 private:
  std::string address_;
};

// The flag that keeps a daemon to this child.
std::string PidFlag(const Child& child);
// The selector's label for it, with a leading space.
std::string PidLabel(const Child& child);

}  // namespace weft::testing

#endif  // WEFT_TESTS_INTEGRATION_DAEMON_WEFTD_H_
