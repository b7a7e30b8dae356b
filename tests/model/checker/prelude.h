// Included first in each file under test, for the edits in edits.bzl.

#ifndef WEFT_TESTS_MODEL_CHECKER_PRELUDE_H_
#define WEFT_TESTS_MODEL_CHECKER_PRELUDE_H_

namespace weft::model {

// Whether this search is of that twin.
bool Broken(const char* twin);

// One turn of a loop that waits for another thread.
void Spin();

// Reads a field of a queue's entry that may be stale, and so is allowed to
// race.
bool Glance(const bool& field);

}  // namespace weft::model

#endif  // WEFT_TESTS_MODEL_CHECKER_PRELUDE_H_
