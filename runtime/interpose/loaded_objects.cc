#include "runtime/interpose/loaded_objects.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <optional>

namespace weft::internal {
namespace {

#ifdef __aarch64__
constexpr uint32_t kCall = R_AARCH64_JUMP_SLOT;
constexpr uint32_t kAddress = R_AARCH64_GLOB_DAT;
#else
constexpr uint32_t kCall = R_X86_64_JUMP_SLOT;
constexpr uint32_t kAddress = R_X86_64_GLOB_DAT;
#endif

template <typename T>
T* At(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

uintptr_t PageOf(uintptr_t address) {
  return address - address % getpagesize();
}

// These two call no string function: a sanitizer may call a wrapper before its
// own interceptors of those work.

// The hash function of DT_GNU_HASH.
uint32_t HashSymbolName(const char* name) {
  uint32_t hash = 5381;
  for (; *name != '\0'; ++name)
    hash = hash * 33 + static_cast<unsigned char>(*name);
  return hash;
}

bool IsSameName(const char* first, const char* second) {
  for (; *first == *second; ++first, ++second) {
    if (*first == '\0') return true;
  }
  return false;
}

class LoadedObject {
 public:
  LoadedObject(uintptr_t base, std::span<const Elf64_Phdr> segments)
      : base_(base), segments_(segments) {
    for (const Elf64_Phdr& segment : segments) {
      if (segment.p_type != PT_DYNAMIC) continue;
      dynamic_ = At<Elf64_Dyn>(base_ + segment.p_vaddr);
      // Where it can, glibc has added the base to some of the addresses.
      offset_ = (segment.p_flags & PF_W) != 0 ? 0 : base_;
    }
  }

  static std::optional<LoadedObject> FindByAddress(void* address) {
    dl_find_object found{};
    if (_dl_find_object(address, &found) != 0) return std::nullopt;
    const auto start = reinterpret_cast<uintptr_t>(found.dlfo_map_start);
    const auto* header = At<Elf64_Ehdr>(start);
    if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
    return LoadedObject(
        found.dlfo_link_map->l_addr,
        {At<Elf64_Phdr>(start + header->e_phoff), header->e_phnum});
  }

  bool RedirectImports(std::span<const Redirection> redirections) const {
    return RedirectImports(DT_JMPREL, DT_PLTRELSZ, redirections) &&
           RedirectImports(DT_RELA, DT_RELASZ, redirections);
  }

  bool RedirectExport(const Redirection& redirection) const {
    bool written = true;
    ForEachExport(redirection.name, [&](const Elf64_Sym& symbol, bool) {
      if (GetAddress(symbol) != redirection.original) return;
      written &=
          Write(reinterpret_cast<uintptr_t>(&symbol.st_value),
                reinterpret_cast<uintptr_t>(redirection.replacement) - base_);
    });
    return written;
  }

  void* FindDefaultVersion(void* definition, const char* name) const {
    bool is_old_version = false;
    void* default_version = definition;
    ForEachExport(name, [&](const Elf64_Sym& symbol, bool is_default) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
      if (is_default) {
        default_version = GetAddress(symbol);
      } else {
        is_old_version |= GetAddress(symbol) == definition;
      }
    });
    return is_old_version ? default_version : definition;
  }

 private:
  uintptr_t ValueOf(int64_t tag) const {
    for (const Elf64_Dyn* entry = dynamic_;
         entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  template <typename T>
  const T* GetTable(int64_t tag) const {
    const uintptr_t address = ValueOf(tag);
    return address != 0 ? At<T>(offset_ + address) : nullptr;
  }

  void* GetAddress(const Elf64_Sym& symbol) const {
    return At<void>(base_ + symbol.st_value);
  }

  // Calls `visit(symbol, is_default_version)` for each definition of `name`.
  template <typename Visit>
  void ForEachExport(const char* name, Visit visit) const {
    struct HashHeader {
      uint32_t bucket_count;
      uint32_t first_symbol_index;
      uint32_t bloom_word_count;
      uint32_t bloom_shift;
    };
    constexpr Elf64_Versym kHiddenVersion = 0x8000;
    const auto* header = GetTable<HashHeader>(DT_GNU_HASH);
    if (header == nullptr) return;
    const auto* symbols = GetTable<Elf64_Sym>(DT_SYMTAB);
    const char* names = GetTable<char>(DT_STRTAB);
    const auto* versions = GetTable<Elf64_Versym>(DT_VERSYM);
    const auto* buckets =
        At<uint32_t>(reinterpret_cast<uintptr_t>(header + 1) +
                     header->bloom_word_count * sizeof(uint64_t));
    const uint32_t* hashes = buckets + header->bucket_count;
    uint32_t index = buckets[HashSymbolName(name) % header->bucket_count];
    // The low bit of a hash marks the end of its bucket.
    for (bool is_end = index == 0; !is_end; ++index) {
      if (IsSameName(names + symbols[index].st_name, name)) {
        visit(symbols[index],
              versions == nullptr || (versions[index] & kHiddenVersion) == 0);
      }
      is_end = (hashes[index - header->first_symbol_index] & 1) != 0;
    }
  }

  bool RedirectImports(int64_t table, int64_t size,
                       std::span<const Redirection> redirections) const {
    const auto* symbols = GetTable<Elf64_Sym>(DT_SYMTAB);
    const char* names = GetTable<char>(DT_STRTAB);
    for (const Elf64_Rela& relocation : std::span(
             GetTable<Elf64_Rela>(table), ValueOf(size) / sizeof(Elf64_Rela))) {
      const uint32_t type = ELF64_R_TYPE(relocation.r_info);
      if (type != kCall && type != kAddress) continue;
      const char* name =
          names + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
      for (const Redirection& redirection : redirections) {
        if (IsSameName(name, redirection.name) &&
            !Write(base_ + relocation.r_offset,
                   reinterpret_cast<uintptr_t>(redirection.replacement))) {
          return false;
        }
      }
    }
    return true;
  }

  // The protection that the loader has left on the page of `address`.
  int GetProtection(uintptr_t address) const {
    int protection = PROT_READ;
    for (const Elf64_Phdr& segment : segments_) {
      const uintptr_t start = base_ + segment.p_vaddr;
      const uintptr_t end = start + segment.p_memsz;
      if (segment.p_type == PT_GNU_RELRO && address >= PageOf(start) &&
          address < PageOf(end)) {
        return PROT_READ;
      }
      if (segment.p_type == PT_LOAD && address >= start && address < end) {
        protection |= ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                      ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
      }
    }
    return protection;
  }

  bool Write(uintptr_t address, uintptr_t value) const {
    const int usual = GetProtection(address);
    const auto protect = [&](int protection) {
      return (usual & PROT_WRITE) != 0 ||
             mprotect(At<void>(PageOf(address)), 1, protection) == 0;
    };
    if (!protect(usual | PROT_WRITE)) return false;
    // Other threads may be reading it.
    std::atomic_ref(*At<uintptr_t>(address)).store(value);
    return protect(usual);
  }

  uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
  const Elf64_Dyn* dynamic_ = nullptr;
  uintptr_t offset_ = 0;
};

int RedirectImportsOf(dl_phdr_info* info, size_t /*size*/, void* redirections) {
  const LoadedObject object(info->dlpi_addr,
                            {info->dlpi_phdr, info->dlpi_phnum});
  return object.RedirectImports(
             *static_cast<std::span<const Redirection>*>(redirections))
             ? 0
             : 1;
}

}  // namespace

bool RedirectSymbols(std::span<const Redirection> redirections) {
  Dl_info own;
  if (dladdr(reinterpret_cast<void*>(&RedirectImportsOf), &own) != 0) {
    dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
  // Exports first, so that an object that is loaded meanwhile is not missed.
  for (const Redirection& redirection : redirections) {
    const std::optional object =
        LoadedObject::FindByAddress(redirection.original);
    if (object.has_value() && !object->RedirectExport(redirection))
      return false;
  }
  return dl_iterate_phdr(RedirectImportsOf, &redirections) == 0;
}

void* FindDefaultVersion(void* definition, const char* name) {
  const std::optional object = LoadedObject::FindByAddress(definition);
  return object.has_value() ? object->FindDefaultVersion(definition, name)
                            : definition;
}

}  // namespace weft::internal
