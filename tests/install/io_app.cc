// A user's program that needs each of the optional libraries.

#include <weft/dns.h>
#include <weft/file.h>
#include <weft/tls.h>
#include <weft/weft.h>
#include <weft/xdp.h>

#include <iostream>

int main() {
  return weft::Run([] {
    if (!weft::WriteFile("address", "localhost:80").ok()) return 1;
    if (!weft::TlsClient::Create().ok()) return 1;
    const auto loopback = weft::XdpSocket::Bind("127.0.0.1:0");
    if (!absl::IsInvalidArgument(loopback.status())) return 1;
    std::cout << weft::Resolve(weft::ReadFile("address").value()).value()[0];
    return 0;
  });
}
