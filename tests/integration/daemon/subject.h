#ifndef WEFT_TESTS_INTEGRATION_DAEMON_SUBJECT_H_
#define WEFT_TESTS_INTEGRATION_DAEMON_SUBJECT_H_

#include <cstdlib>
#include <string>

#include "gtest/gtest.h"
#include "tests/integration/daemon/child.h"
#include "tests/integration/daemon/weftd.h"

namespace weft::testing {

// A running subject.cc, with 3 Ps. With no `service`, it has the default name.
class Subject : public Child {
 public:
  explicit Subject(const std::string& service = "",
                   const ChildOptions& options = {})
      : Child({"tests/integration/daemon/subject"},
              {options.namespaces, [&] {
                 setenv("WEFTMAXPROCS", "3", 1);
                 if (!service.empty())
                   setenv("WEFTSERVICE", service.c_str(), 1);
                 if (options.set_up) options.set_up();
               }}) {
    Await("started");
  }

  // Each step once.
  std::string Do(const std::string& step) const {
    Send(step + "\n");
    return Await("done " + step);
  }
};

inline void ExpectPromtoolAccepts(const Metrics& metrics) {
  Child promtool({"promtool", "check", "metrics"});
  promtool.Send(metrics.text);
  EXPECT_EQ(promtool.Wait(), 0) << promtool.Output();
}

}  // namespace weft::testing

#endif  // WEFT_TESTS_INTEGRATION_DAEMON_SUBJECT_H_
