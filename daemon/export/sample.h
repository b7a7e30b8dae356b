#ifndef WEFT_DAEMON_EXPORT_SAMPLE_H_
#define WEFT_DAEMON_EXPORT_SAMPLE_H_

#include <string>

namespace weft::daemon {

// A trace file of 100 ms with one of everything, for tests:
//
//   P0  "boss" runs from 0 to 40 in a task and two regions. It makes "helper"
//   at
//       5 and logs at 15, wakes the helper at 30, and then sleeps. Another
//       process has its CPU from 20 to 25. 77 events are lost from 41 to 90.
//   P1  steals "helper", which runs from 10 to 20, waits in Take, runs from 50
//       to 60, is in a call in Save until 80, and finishes at 85.
//
// The service, the log and a third fiber have texts that look like markup.
std::string SampleTrace();

// One fiber that 100,000 times runs for 5 ns, sleeps for 7 and is runnable
// for 3.
std::string DenseTrace();

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_EXPORT_SAMPLE_H_
