#include "runtime/inspect/function_names.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/debugging/internal/demangle.h"
#include "observability/trace/elf_functions.h"
#include "runtime/inspect/image.h"

namespace weft::internal {
namespace {

using OwnedElf = std::unique_ptr<Elf, decltype(&elf_end)>;

// abseil's names are the short ones, and take little of a fiber's stack to
// make, but it knows no ABI tags.
std::string Demangle(const char* name) {
  std::array<char, 1024> brief{};
  if (absl::debugging_internal::Demangle(name, brief.data(), brief.size())) {
    return brief.data();
  }
  return trace::DemangleWhole(name);
}

// `addresses` are sorted.
void NameFrom(const OwnedElf& elf, uint64_t bias,
              std::span<const uint64_t> addresses, Symbols& symbols) {
  if (elf_kind(elf.get()) != ELF_K_ELF) return;
  std::vector<const char*> names(addresses.size());
  trace::ForEachFunction(
      elf.get(), [&](uint64_t begin, uint64_t size, const auto& read_name) {
        for (auto at = std::ranges::lower_bound(addresses, bias + begin);
             at != addresses.end() && *at - bias - begin < size; ++at) {
          const char* name = read_name();
          const char*& best = names[at - addresses.begin()];
          if (name != nullptr &&
              (best == nullptr || trace::IsBetterAlias(name, best))) {
            best = name;
          }
        }
      });
  for (size_t i = 0; i < addresses.size(); ++i) {
    trace::Symbol symbol = {addresses[i], {}};
    if (names[i] != nullptr) symbol.frames = {{Demangle(names[i]), "", 0}};
    symbols.emplace(addresses[i], std::move(symbol));
  }
}

void NameIn(const trace::Module& module, std::span<const uint64_t> addresses,
            Symbols& symbols) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  // The kernel's library has no file, but is mapped whole.
  if (module.start == getauxval(AT_SYSINFO_EHDR)) {
    const auto& header = *reinterpret_cast<const ElfW(Ehdr)*>(module.start);
    const size_t size =
        header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
    return NameFrom(
        {elf_memory(reinterpret_cast<char*>(module.start), size), elf_end},
        module.bias, addresses, symbols);
  }
  const int fd = open(FileOf(module).c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return;
  const absl::Cleanup closer = [fd] { close(fd); };
  NameFrom({elf_begin(fd, ELF_C_READ_MMAP, nullptr), elf_end}, module.bias,
           addresses, symbols);
}

}  // namespace

Symbols NameAddresses(std::span<const uint64_t> addresses) {
  Symbols symbols;
  if (addresses.empty()) return symbols;
  std::vector<uint64_t> sorted(std::from_range, addresses);
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
  for (const trace::Module& module : ListModules()) {
    const std::span<const uint64_t> held(
        std::ranges::lower_bound(sorted, module.start),
        std::ranges::lower_bound(sorted, module.end));
    if (!held.empty()) NameIn(module, held, symbols);
  }
  return symbols;
}

Symbols NameFamiliarAddresses(std::span<const uint64_t> addresses) {
  struct Memory {
    uint64_t unloads;
    Symbols symbols;
  };
  // Taken and put back, not locked: a dump must not wait for a stuck fiber.
  static constinit std::atomic<Memory*> shelf{nullptr};
  const uint64_t unloads = CountUnloads();
  std::unique_ptr<Memory> last(shelf.exchange(nullptr));
  if (last != nullptr && last->unloads != unloads) last.reset();
  Symbols symbols;
  std::vector<uint64_t> strange;
  for (const uint64_t address : addresses) {
    if (last != nullptr) symbols.insert(last->symbols.extract(address));
    if (!symbols.contains(address)) strange.push_back(address);
  }
  symbols.merge(NameAddresses(strange));
  delete shelf.exchange(new Memory{unloads, symbols});
  return symbols;
}

}  // namespace weft::internal
