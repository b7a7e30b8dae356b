// Applies the search list of resolv.conf as glibc does. c-ares 1.18 fails a
// lookup at the root domain, at a name that is too long, and at SERVFAIL.

#ifndef WEFT_RUNTIME_IO_DNS_SEARCH_H_
#define WEFT_RUNTIME_IO_DNS_SEARCH_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/io/address.h"

namespace weft::internal {

struct DnsSearchList {
  std::vector<std::string> domains;
  // A name with at least this many dots is queried unchanged first.
  int ndots = 1;
};

struct DnsQueryResult {
  absl::StatusOr<std::vector<Address>> addresses;
  bool is_server_failure = false;  // SERVFAIL.
};

// Calls `query` with each candidate for `name` until one has addresses.
absl::StatusOr<std::vector<Address>> SearchDomains(
    const std::string& name, const DnsSearchList& search_list,
    absl::FunctionRef<DnsQueryResult(const std::string&)> query);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_IO_DNS_SEARCH_H_
