#include "runtime/io/dns_search.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runtime/sync/this_fiber.h"

namespace weft::internal {

absl::StatusOr<std::vector<Address>> SearchDomains(
    const std::string& name, const DnsSearchList& search_list,
    absl::FunctionRef<DnsQueryResult(const std::string&)> query) {
  // c-ares keeps .onion names out of DNS, and a suffix would hide them from it.
  if (name.ends_with('.') || absl::EndsWithIgnoreCase(name, ".onion")) {
    return query(name).addresses;
  }
  const bool is_unchanged_first =
      std::ranges::count(name, '.') >= search_list.ndots;
  std::optional<DnsQueryResult> unchanged;
  const auto query_unchanged = [&] {
    if (!unchanged.has_value()) unchanged = query(name);
    return *unchanged;
  };
  if (is_unchanged_first && query_unchanged().addresses.ok()) {
    return unchanged->addresses;
  }

  absl::Status server_error;
  for (const std::string& domain : search_list.domains) {
    const absl::string_view suffix = absl::StripPrefix(domain, ".");
    DnsQueryResult result = suffix.empty()
                                ? query_unchanged()
                                : query(absl::StrCat(name, ".", suffix));
    const absl::Status& status = result.addresses.status();
    if (status.ok()) return std::move(result.addresses);
    if (absl::IsUnavailable(status)) server_error.Update(status);
    if (!absl::IsNotFound(status) && !result.is_server_failure) break;
  }
  if (absl::Status status = CheckCancelled(); !status.ok()) return status;

  DnsQueryResult result = query_unchanged();
  // A short name may exist in the domain whose server failed.
  if (!is_unchanged_first && !server_error.ok() &&
      absl::IsNotFound(result.addresses.status())) {
    return server_error;
  }
  return std::move(result.addresses);
}

}  // namespace weft::internal
