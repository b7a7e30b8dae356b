// The steps of the present run, for when it fails.

#ifndef WEFT_TESTS_MODEL_CHECKER_TRACE_H_
#define WEFT_TESTS_MODEL_CHECKER_TRACE_H_

#include <cstdint>

namespace weft::model {

// `code` is a return address in the code under test.
void Trace(const char* what, const volatile void* address, uint64_t value,
           const void* code);
void ClearTrace();

// The last steps, each with its line of source, on stdout.
void PrintTrace();

}  // namespace weft::model

#endif  // WEFT_TESTS_MODEL_CHECKER_TRACE_H_
