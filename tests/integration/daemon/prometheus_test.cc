// A real Prometheus, with the shipped rules, scraping real workloads.

#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ebpf/privileges.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "tests/integration/daemon/child.h"
#include "tests/integration/daemon/weftd.h"

namespace weft::testing {
namespace {

using Json = nlohmann::json;

constexpr const char* kRules = "dashboards/prometheus/weft.rules.yml";

// Prometheus must know the daemon's port before there is a daemon. A loopback
// address of this process's own makes any port free.
std::string Address(int port) {
  const int pid = getpid();
  return absl::StrFormat("127.%d.%d.%d:%d", 1 + (pid >> 16), (pid >> 8) & 255,
                         pid & 255, port);
}
std::string DaemonAddress() { return Address(19338); }
std::string PrometheusAddress() { return Address(19090); }

Json Query(const std::string& expression) {
  std::string path = "/api/v1/query?query=";
  for (const unsigned char byte : expression) {
    absl::StrAppendFormat(&path, "%%%02x", byte);
  }
  const Response response = HttpGet(PrometheusAddress(), path);
  EXPECT_NE(response.status / 100, 4) << expression << "\n" << response.body;
  return response.status == 200 ? Json::parse(response.body)["data"]["result"]
                                : Json::array();
}

bool HasNumbers(const std::string& expression) {
  return !Query("(" + expression + ") >= 0").empty();
}

// examples/load with one P on one CPU, and a daemon that Prometheus scrapes.
class Service {
 public:
  explicit Service(std::vector<std::string> faults, bool real_time = false)
      : load_((faults.insert(faults.begin(), kLoad), faults),
              {.set_up =
                   [=] {
                     PinTo(AllowedCpus().back());
                     setenv("WEFTMAXPROCS", "1", 1);
                     if (real_time) MakeRealTime();
                   }}),
        weftd_({PidFlag(load_), "--listen=" + DaemonAddress()}) {
    // Three seconds of samples, and rules that have seen them.
    EXPECT_TRUE(Eventually([&] {
      return !Query(absl::StrFormat("count_over_time(process:weft_busy:ratio1m{"
                                    "pid='%s'}[1m]) >= 12",
                                    pid()))
                  .empty();
    })) << weftd_.Output();
  }

  static bool MakeRealTime() {
    const sched_param lowest = {1};
    return sched_setscheduler(0, SCHED_FIFO, &lowest) == 0;
  }

  std::string pid() const { return absl::StrCat(load_.pid()); }

  // Pending or firing, about this process or about its daemon.
  std::set<std::string> Alerts() const {
    std::set<std::string> names;
    for (const Json& alert : Query("ALERTS{pid=~'|" + pid() + "'}")) {
      names.insert(alert["metric"]["alertname"].get<std::string>());
    }
    return names;
  }

  bool Raises(const std::string& alert) const {
    return Eventually([&] { return Alerts().contains(alert); });
  }

  // Whether `series{labels}` grows by more than `rate` a second.
  bool Grows(const char* series, const char* labels, double rate) const {
    return Eventually([&] {
      return !Query(absl::StrFormat("sum(rate(%s{pid='%s',%s}[2s])) > %f",
                                    series, pid(), labels, rate))
                  .empty();
    });
  }

 private:
  Child load_;
  Weftd weftd_;
};

class Prometheus : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    const std::string directory = ::testing::TempDir();
    std::ofstream(directory + "/rules.yml") << ReadFile(kRules);
    std::ofstream(directory + "/prometheus.yml") << Json{
        {"global",
         {{"scrape_interval", "250ms"}, {"evaluation_interval", "250ms"}}},
        {"rule_files", {"rules.yml"}},
        {"scrape_configs",
         {{{"job_name", "weft"},
           {"static_configs", {{{"targets", {DaemonAddress()}}}}}}}}};
    server = std::make_unique<Child>(std::vector<std::string>{
        "prometheus", "--config.file=" + directory + "/prometheus.yml",
        "--storage.tsdb.path=" + directory + "/data",
        "--web.listen-address=" + PrometheusAddress()});
    server->Await("Server is ready");
  }
  static void TearDownTestSuite() { server.reset(); }

  static bool HasProbes() { return ebpf::CheckPrivileges().ok(); }

  static inline std::unique_ptr<Child> server;
};

TEST_F(Prometheus, HealthyServiceRaisesNoAlert) {
  // Whatever else this machine runs would be a real noisy neighbour.
  if (!HasProbes() ||
      Child([] { _exit(Service::MakeRealTime() ? 0 : 1); }).Wait() != 0) {
    GTEST_SKIP() << "needs eBPF, and a real-time priority to be undisturbed";
  }
  const Service service({}, /*real_time=*/true);
  EXPECT_TRUE(service.Grows("weft_fibers_created_total", "", 1000));
  EXPECT_EQ(
      Query("{__name__=~'process:.*',pid='" + service.pid() + "'}").size(), 7);
  EXPECT_EQ(service.Alerts(), std::set<std::string>());
}

TEST_F(Prometheus, OverloadShowsAsQueueing) {
  const Service service({"overload"});
  EXPECT_TRUE(service.Raises("WeftOverloaded"));
  EXPECT_TRUE(service.Raises("WeftSchedulingLatencyHigh"));
  EXPECT_FALSE(service.Alerts().contains("WeftUndeclaredBlocking"));
}

TEST_F(Prometheus, HogShowsAsPreemptions) {
  const Service service({"hog"});
  EXPECT_TRUE(service.Raises("WeftHog"));
  EXPECT_FALSE(service.Alerts().contains("WeftUndeclaredBlocking"));
}

TEST_F(Prometheus, BlockingCallShowsWithItsName) {
  const Service service({"blocking"});
  EXPECT_TRUE(service.Raises("WeftUndeclaredBlocking"));
  if (!HasProbes()) GTEST_SKIP() << "the call's name needs eBPF";
  EXPECT_TRUE(service.Grows("weft_kernel_blocked_seconds_total",
                            "p='0',syscall='clock_nanosleep'", 0.001));
}

std::unique_ptr<Child> Neighbour() {
  return std::make_unique<Child>(
      std::vector<std::string>{"sha1sum", "/dev/zero"},
      ChildOptions{.set_up = [] {
        PinTo(AllowedCpus().back());
        // Or the kernel would let the mostly idle service in at once.
        if (nice(-10) == -1) _exit(1);
      }});
}

TEST_F(Prometheus, NeighbourShowsWithItsName) {
  if (!HasProbes() || geteuid() != 0) GTEST_SKIP() << "needs root and eBPF";
  const auto neighbour = Neighbour();
  const Service service({});
  EXPECT_TRUE(service.Raises("WeftNoisyNeighbour"));
  EXPECT_TRUE(service.Grows("weft_kernel_displaced_seconds_total",
                            "p='0',by='process',command='sha1sum'", 0.1));
}

std::vector<std::string> Queries(const std::string& dashboard) {
  std::vector<std::string> queries;
  const Json json = Json::parse(ReadFile(dashboard));
  for (const Json& panel : json["panels"]) {
    if (panel["type"] == "row") continue;
    EXPECT_EQ(panel["datasource"]["uid"], "${datasource}");
    EXPECT_FALSE(panel["targets"].empty());
    for (const Json& target : panel["targets"])
      queries.push_back(target["expr"]);
  }
  // label_values(SERIES, LABEL) is Grafana's own.
  for (const Json& variable : json["templating"]["list"]) {
    const std::string query = variable["query"];
    if (variable["type"] != "query") continue;
    const size_t start = query.find('(') + 1;
    const size_t comma = query.rfind(',');
    queries.push_back(absl::StrCat("count by (", query.substr(comma + 1), "(",
                                   query.substr(start, comma - start), ")"));
  }
  return queries;
}

TEST_F(Prometheus, EveryPanelGetsData) {
  const Service service({"hog", "blocking"});
  for (const char* dashboard : {"dashboards/grafana/weft-fleet.json",
                                "dashboards/grafana/weft-process.json"}) {
    const std::vector<std::string> queries = Queries(dashboard);
    EXPECT_GT(queries.size(), 10);
    for (const std::string& query : queries) {
      if (!HasProbes() && (absl::StrContains(query, "weft_kernel_") ||
                           absl::StrContains(query, "weft_ebpf_drops"))) {
        continue;
      }
      const std::string expression =
          absl::StrReplaceAll(query, {{"$service", "load"},
                                      {"$instance", DaemonAddress()},
                                      {"$pid", service.pid()},
                                      {"$__rate_interval", "3s"}});
      ASSERT_TRUE(Eventually([&] { return HasNumbers(expression); }))
          << expression;
    }
  }
  if (!HasProbes()) GTEST_SKIP() << "the kernel's panels need eBPF";
}

TEST(Rules, UseDeclaredMetricsAndHaveRunbooks) {
  Child weftd({kWeftd, "--list_metrics"});
  ASSERT_EQ(weftd.Wait(), 0);
  const std::string runbooks = ReadFile("docs/runbooks.md");
  const std::string rules = ReadFile(kRules);
  int alerts = 0;
  for (absl::string_view word :
       absl::StrSplit(rules, absl::ByAnyChar(" \n(){}["))) {
    if (absl::StartsWith(word, "Weft")) {
      ++alerts;
      EXPECT_TRUE(absl::StrContains(runbooks, absl::StrCat("## ", word, "\n")))
          << word;
    } else if (absl::StartsWith(word, "weft_")) {
      absl::ConsumeSuffix(&word, "_bucket");
      absl::ConsumeSuffix(&word, "_sum");
      EXPECT_TRUE(
          absl::StrContains(weftd.Output(), absl::StrCat("`", word, "`")))
          << word;
    }
  }
  EXPECT_GT(alerts, 0);
}

TEST(Rules, PassTheirUnitTests) {
  Child promtool({"promtool", "test", "rules",
                  "dashboards/prometheus/weft.rules.test.yml"});
  EXPECT_EQ(promtool.Wait(), 0) << promtool.Output();
}

}  // namespace
}  // namespace weft::testing
