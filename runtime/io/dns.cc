// Each lookup has a Resolver to itself. So nothing is shared between
// fibers, and giving up is just destroying it. One that got its answer has
// closed its sockets, so the next lookup that uses it still gets a fresh source
// port.

#include "runtime/io/dns.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "runtime/base/clock.h"
#include "runtime/io/dns_search.h"
#include "runtime/io/poll.h"
#include "runtime/io/socket_state.h"
#include "runtime/sync/mutex.h"
#include "runtime/sync/semaphore.h"
#include "runtime/sync/this_fiber.h"

namespace weft {
namespace {

using internal::SocketState;
using Addresses = std::vector<Address>;

// Bounds the descriptors that a silent server can tie up.
constexpr int kMaxLookups = 128;
constexpr size_t kMaxNameSize = 254;
constexpr absl::Duration kHeadStart = absl::Milliseconds(250);
// As in ares_options::lookups.
constexpr char kHostsSource = 'f';
constexpr char kDnsSource = 'b';

// c-ares retries after SERVFAIL and after REFUSED, and then reports both as
// ARES_ECONNREFUSED. The search continues only after SERVFAIL, so this sets the
// bool at `has_server_failure` if it receives a datagram with that code.
ares_ssize_t ReceiveResponse(int fd, void* buffer, size_t size, int flags,
                             sockaddr* from, socklen_t* from_size,
                             void* has_server_failure) {
  const ssize_t count = recvfrom(fd, buffer, size, flags, from, from_size);
  const bool is_datagram = from != nullptr;
  // RCODE is the low four bits of the header's fourth byte.
  if (is_datagram && count >= NS_HFIXEDSZ &&
      (static_cast<const uint8_t*>(buffer)[3] & 0xf) == ns_r_servfail) {
    *static_cast<bool*>(has_server_failure) = true;
  }
  return count;
}

// c-ares's own calls can raise SIGPIPE, and set close-on-exec too late.
constexpr ares_socket_functions kSocketFunctions = {
    .asocket =
        [](int family, int type, int protocol, void*) {
          return socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol);
        },
    .aclose = [](int fd, void*) { return close(fd); },
    .aconnect = [](int fd, const sockaddr* address, socklen_t size,
                   void*) { return connect(fd, address, size); },
    .arecvfrom = ReceiveResponse,
    .asendv =
        [](int fd, const iovec* vectors, int count, void*) {
          msghdr message{};
          message.msg_iov = const_cast<iovec*>(vectors);
          message.msg_iovlen = count;
          return sendmsg(fd, &message, MSG_NOSIGNAL);
        },
};

absl::Status ToStatus(int error) {
  const char* text = ares_strerror(error);
  switch (error) {
    case ARES_SUCCESS:
      return absl::OkStatus();
    case ARES_ENOTFOUND:
    case ARES_ENODATA:
      return absl::NotFoundError("no such host");
    case ARES_EBADNAME:
      return absl::InvalidArgumentError(text);
    default:
      return absl::UnavailableError(text);
  }
}

absl::Status SetServers(ares_channel channel, const Addresses& servers) {
  std::vector<ares_addr_port_node> nodes(servers.size());
  for (size_t i = 0; i < servers.size(); ++i) {
    ares_addr_port_node& node = nodes[i];
    node.next = i + 1 < nodes.size() ? &nodes[i + 1] : nullptr;
    node.family = servers[i].family();
    node.udp_port = node.tcp_port = servers[i].port();
    if (ares_inet_pton(node.family, servers[i].host().c_str(), &node.addr) !=
        1) {
      return absl::InvalidArgumentError("a name server needs an IP address");
    }
  }
  return ToStatus(ares_set_servers_ports(channel, nodes.data()));
}

using AresChannel = std::unique_ptr<ares_channeldata, void (*)(ares_channel)>;

// Settings that `option_mask` omits come from the system's configuration.
absl::StatusOr<AresChannel> MakeChannel(ares_options options, int option_mask) {
  static const int initialised = ares_library_init(ARES_LIB_INIT_ALL);
  if (initialised != ARES_SUCCESS) return ToStatus(initialised);
  ares_channel channel = nullptr;
  const int error = ares_init_options(&channel, &options, option_mask);
  if (error != ARES_SUCCESS) return ToStatus(error);
  return AresChannel(channel, ares_destroy);
}

// A channel with no search list, whose only source is `source`.
absl::StatusOr<AresChannel> MakeSourceChannel(char source) {
  std::string lookups(1, source);
  ares_options options{};
  options.lookups = lookups.data();
  options.tries = 2;  // As in glibc. With c-ares's 4, silence takes 75 s.
  return MakeChannel(options,
                     ARES_OPT_LOOKUPS | ARES_OPT_DOMAINS | ARES_OPT_TRIES);
}

// Making one reads /etc/resolv.conf, so they are reused.
struct Resolver {
  AresChannel hosts_channel;
  AresChannel dns_channel;
  Addresses servers;
  int64_t stale_at;
  std::string sources{};  // kHostsSource and kDnsSource, in the order to try.
  internal::DnsSearchList search_list{};
};

absl::Status ReadSearchSettings(Resolver& resolver) {
  const absl::StatusOr<AresChannel> channel = MakeChannel({}, 0);
  if (!channel.ok()) return channel.status();
  ares_options options{};
  const absl::Cleanup destroy = [&] { ares_destroy_options(&options); };
  int option_mask = 0;
  const int error = ares_save_options(channel->get(), &options, &option_mask);
  if (error != ARES_SUCCESS) return ToStatus(error);
  resolver.sources = options.lookups;
  resolver.search_list.ndots = options.ndots;
  resolver.search_list.domains.assign(options.domains,
                                      options.domains + options.ndomains);
  return absl::OkStatus();
}

absl::StatusOr<Resolver> MakeResolver(const Addresses& servers) {
  absl::StatusOr<AresChannel> hosts = MakeSourceChannel(kHostsSource);
  if (!hosts.ok()) return hosts.status();
  absl::StatusOr<AresChannel> dns = MakeSourceChannel(kDnsSource);
  if (!dns.ok()) return dns.status();
  Resolver resolver = {*std::move(hosts), *std::move(dns), servers,
                       internal::After(internal::kSecond)};
  absl::Status status = ReadSearchSettings(resolver);
  if (status.ok() && !servers.empty()) {
    status = SetServers(resolver.dns_channel.get(), servers);
  }
  if (!status.ok()) return status;
  return resolver;
}

// Holds no more than were in use at once.
class IdleResolvers {
 public:
  absl::StatusOr<Resolver> Take(const Addresses& servers) {
    std::unique_lock hold(mutex_);
    while (!idle_.empty()) {
      Resolver last = std::move(idle_.back());
      idle_.pop_back();
      if (last.servers == servers && internal::Now() < last.stale_at) {
        return last;
      }
    }
    hold.unlock();
    return MakeResolver(servers);
  }

  void Give(Resolver resolver) {
    const std::lock_guard hold(mutex_);
    idle_.push_back(std::move(resolver));
  }

 private:
  Mutex mutex_;
  std::vector<Resolver> idle_;
};

struct Question {
  uint16_t port;  // c-ares could fill it in, but refuses 0.
  std::optional<absl::StatusOr<Addresses>> answer{};
};

void OnAnswer(void* asked, int error, int /*timeouts*/, ares_addrinfo* info) {
  Question& question = *static_cast<Question*>(asked);
  Addresses addresses;
  if (info != nullptr) {
    for (auto* node = info->nodes; node != nullptr; node = node->ai_next) {
      static_assert(offsetof(sockaddr_in, sin_port) ==
                    offsetof(sockaddr_in6, sin6_port));
      reinterpret_cast<sockaddr_in*>(node->ai_addr)->sin_port =
          htons(question.port);
      addresses.emplace_back(node->ai_addr, node->ai_addrlen);
    }
    ares_freeaddrinfo(info);
  }
  if (addresses.empty()) {
    question.answer = ToStatus(error == ARES_SUCCESS ? ARES_ENODATA : error);
  } else {
    question.answer = std::move(addresses);
  }
}

// Fails only for the caller's own deadline, not for `limit`.
absl::Status PollFor(std::span<pollfd> entries, absl::Duration limit) {
  {
    const Deadline deadline(limit);
    absl::Status polled = Poll(entries);
    if (!absl::IsDeadlineExceeded(polled)) return polled;
  }
  return CheckCancelled();
}

// Waits for one of the channel's sockets or for its next timeout, and tells it.
absl::Status Step(ares_channel channel) {
  std::array<ares_socket_t, ARES_GETSOCK_MAXNUM> fds{};
  const unsigned bits = ares_getsock(channel, fds.data(), fds.size());
  std::vector<pollfd> entries;
  for (size_t i = 0; i < fds.size(); ++i) {
    pollfd entry{fds[i], 0, 0};
    if ((bits >> i & 1) != 0) entry.events |= POLLIN;
    if ((bits >> (i + ARES_GETSOCK_MAXNUM) & 1) != 0) entry.events |= POLLOUT;
    if (entry.events != 0) entries.push_back(entry);
  }
  timeval longest{.tv_sec = 1, .tv_usec = 0};
  timeval left{};
  absl::Status polled = PollFor(
      entries,
      absl::DurationFromTimeval(*ares_timeout(channel, &longest, &left)));
  for (const pollfd& entry : entries) {
    ares_process_fd(
        channel, (entry.revents & ~POLLOUT) != 0 ? entry.fd : ARES_SOCKET_BAD,
        (entry.revents & POLLOUT) != 0 ? entry.fd : ARES_SOCKET_BAD);
  }
  ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);  // Timeouts.
  return polled;
}

// Leaves `channel` with no query pending.
internal::DnsQueryResult QueryChannel(ares_channel channel,
                                      const std::string& host, uint16_t port) {
  if (absl::Status status = CheckCancelled(); !status.ok()) return {status};
  Question question{port};
  bool has_server_failure = false;
  ares_set_socket_functions(channel, &kSocketFunctions, &has_server_failure);
  // A pending query refers to the two variables above.
  const absl::Cleanup cancel = [&] { ares_cancel(channel); };
  ares_addrinfo_hints hints{};
  hints.ai_family = AF_UNSPEC;
  ares_getaddrinfo(channel, host.c_str(), nullptr, &hints, OnAnswer, &question);
  absl::Status status;
  while (!question.answer && status.ok()) status = Step(channel);
  if (!question.answer) return {status};
  return {*std::move(question.answer), has_server_failure};
}

absl::StatusOr<Addresses> QuerySources(const Resolver& resolver,
                                       const HostPort& name) {
  const auto query_dns = [&](const std::string& host) {
    return QueryChannel(resolver.dns_channel.get(), host, name.port);
  };
  absl::Status failure = ToStatus(ARES_ENOTFOUND);
  for (const char source : resolver.sources) {
    absl::StatusOr<Addresses> found =
        source == kDnsSource
            ? internal::SearchDomains(name.host, resolver.search_list,
                                      query_dns)
            : QueryChannel(resolver.hosts_channel.get(), name.host, name.port)
                  .addresses;
    if (found.ok()) return found;
    if (source == kDnsSource) failure = found.status();
  }
  return failure;
}

absl::StatusOr<Addresses> LookUp(const HostPort& name,
                                 const DnsOptions& options) {
  static Semaphore& slots = *new Semaphore(kMaxLookups);
  static IdleResolvers& idle = *new IdleResolvers;
  if (absl::Status turn = slots.Acquire(); !turn.ok()) return turn;
  const absl::Cleanup release = [] { slots.Release(); };

  absl::StatusOr<Resolver> resolver = idle.Take(options.servers);
  if (!resolver.ok()) return resolver.status();
  absl::StatusOr<Addresses> found = QuerySources(*resolver, name);
  if (found.ok() || absl::IsNotFound(found.status())) {
    idle.Give(*std::move(resolver));
  }
  return found;
}

// So that one broken family costs one head start, not one for each address.
void AlternateFamilies(Addresses& addresses) {
  for (auto next = addresses.begin() + 1; next < addresses.end(); ++next) {
    const auto other = std::find_if(next, addresses.end(), [&](const auto& a) {
      return a.family() != next[-1].family();
    });
    if (other != addresses.end()) std::rotate(next, other, other + 1);
  }
}

// Polls the attempts instead of giving each a fiber, and so needs no runtime.
absl::StatusOr<Socket> Race(std::span<const Address> addresses) {
  std::vector<std::pair<const Address*, SocketState::Pointer>> attempts;
  absl::Status first_failure;
  for (;;) {
    if (!addresses.empty()) {
      auto opened = SocketState::Open(addresses[0].family(), SOCK_STREAM);
      if (opened.ok()) attempts.emplace_back(&addresses[0], *opened);
      first_failure.Update(opened.status());
      addresses = addresses.subspan(1);
    }
    std::vector<pollfd> pending;
    for (auto& [address, state] : attempts) {
      if (state == nullptr) continue;
      const int error = internal::ContinueConnecting(state->fd.get(), *address);
      if (error == 0) return Socket(state);
      if (error == EINPROGRESS) {
        pending.push_back({state->fd.get(), POLLOUT, 0});
      } else {
        first_failure.Update(
            internal::Explain(internal::ErrnoToIoStatus(error, "connect"),
                              "cannot reach", *address));
        state = nullptr;
      }
    }
    if (pending.empty() && addresses.empty()) return first_failure;
    if (pending.empty()) continue;
    absl::Status polled = PollFor(
        pending, addresses.empty() ? absl::InfiniteDuration() : kHeadStart);
    if (!polled.ok()) return polled;
  }
}

}  // namespace

absl::StatusOr<Addresses> Resolve(std::string_view address,
                                  const DnsOptions& options) {
  const absl::StatusOr<Address> literal = Address::Parse(address);
  if (literal.ok()) return Addresses{*literal};
  const absl::StatusOr<HostPort> name = SplitHostPort(address);
  if (!name.ok() || absl::StrContains(name->host, ':')) return literal.status();
  if (name->host.size() > kMaxNameSize) {
    return absl::InvalidArgumentError("a host name has at most 253 bytes");
  }
  absl::StatusOr<Addresses> found = LookUp(*name, options);
  if (found.ok()) return found;
  return absl::Status(found.status().code(),
                      absl::StrCat("cannot resolve ", name->host, ": ",
                                   found.status().message()));
}

absl::StatusOr<Socket> Dial(std::string_view address,
                            const DnsOptions& options) {
  absl::StatusOr<Addresses> addresses = Resolve(address, options);
  if (!addresses.ok()) return addresses.status();
  if (addresses->size() == 1) return Connect(addresses->front());
  AlternateFamilies(*addresses);
  return Race(*addresses);
}

}  // namespace weft
