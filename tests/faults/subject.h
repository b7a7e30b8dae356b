#ifndef WEFT_TESTS_FAULTS_SUBJECT_H_
#define WEFT_TESTS_FAULTS_SUBJECT_H_

namespace weft::test {

inline constexpr int kWrongResult = 1;

// Starts a runtime, uses each part of it that asks the kernel for something,
// and shuts it down. It prints each error that it is given on a line that
// begins "error: ", and goes on if it can. Returns 0 or kWrongResult.
int UseEverything();

}  // namespace weft::test

#endif  // WEFT_TESTS_FAULTS_SUBJECT_H_
