// USDT probes for users' own tracing scripts; docs/operations.md lists them.
//
// A probe is one no-op instruction, but an attached one costs about 1 µs a hit,
// so none goes on the path of a switch. Include this only from .cc files: a
// program that uses Weft need not have <sys/sdt.h>.

#ifndef WEFT_RUNTIME_BASE_PROBES_H_
#define WEFT_RUNTIME_BASE_PROBES_H_

// Tracers cannot read every addressing mode that the compiler might choose.
#define STAP_SDT_ARG_CONSTRAINT r
#define SDT_USE_VARIADIC
#include <sys/sdt.h>

#define WEFT_PROBE(name, ...) STAP_PROBEV(weft, name, __VA_ARGS__)

#endif  // WEFT_RUNTIME_BASE_PROBES_H_
