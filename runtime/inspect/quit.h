// SIGQUIT, in a program that has left it alone: a fiber dump, and then the
// signal's usual effect.

#ifndef WEFT_RUNTIME_INSPECT_QUIT_H_
#define WEFT_RUNTIME_INSPECT_QUIT_H_

#include "observability/mailbox.h"

namespace weft::internal {

// From now on the signal rings the bell of `mailbox`. If the dump does not come
// within half a minute, or a second signal does, the process ends without it.
void CatchQuit(Mailbox& mailbox);
void StopCatchingQuit(const Mailbox& mailbox);

bool IsQuitPending();
// Returns only in the first process of a PID namespace, which that cannot end.
void Quit();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_INSPECT_QUIT_H_
