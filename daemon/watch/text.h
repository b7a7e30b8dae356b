#ifndef WEFT_DAEMON_WATCH_TEXT_H_
#define WEFT_DAEMON_WATCH_TEXT_H_

#include <span>
#include <string>

namespace weft::daemon {

// Another process's `bytes`, up to the first NUL, as text that is safe in a
// label, in JSON and on a terminal. Control characters and bytes that are not
// UTF-8 become \xNN; one such byte would make Prometheus drop the whole scrape.
std::string PrintableText(std::span<const char> bytes);

}  // namespace weft::daemon

#endif  // WEFT_DAEMON_WATCH_TEXT_H_
