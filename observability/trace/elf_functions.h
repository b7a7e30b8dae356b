// The functions in the symbol tables of a program or a library.

#ifndef WEFT_OBSERVABILITY_TRACE_ELF_FUNCTIONS_H_
#define WEFT_OBSERVABILITY_TRACE_ELF_FUNCTIONS_H_

#include <cxxabi.h>
#include <gelf.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace weft::internal::trace {

// Calls `visit(begin, size, name)` for each. `name()` is the mangled name or
// null; reading it costs more than all the rest.
template <typename Visitor>
void ForEachFunction(Elf* elf, Visitor visit) {
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)) {
      continue;
    }
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) {
        continue;
      }
      visit(symbol.st_value, symbol.st_size, [&]() -> const char* {
        return elf_strptr(elf, header.sh_link, symbol.st_name);
      });
    }
  }
}

// Of a function's aliases the shortest is shown: `read`, not `__read`.
inline bool IsBetterAlias(const char* name, const char* other) {
  return std::strlen(name) < std::strlen(other);
}

// With its parameters and template arguments.
inline std::string DemangleWhole(const char* name) {
  // Any other name might be taken for that of a type: `f` for float.
  const std::unique_ptr<char, void (*)(void*)> whole(
      std::string_view(name).starts_with("_Z")
          ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr)
          : nullptr,
      std::free);
  return whole != nullptr ? whole.get() : name;
}

}  // namespace weft::internal::trace

#endif  // WEFT_OBSERVABILITY_TRACE_ELF_FUNCTIONS_H_
