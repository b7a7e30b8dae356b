#include "runtime/base/frames.h"

#include <dlfcn.h>
#include <link.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>

namespace weft::internal {
namespace {

// The machine code around `address`; empty if that is not code. Takes no lock.
std::span<const uint8_t> CodeAround(uintptr_t address) {
  dl_find_object object{};
  if (_dl_find_object(reinterpret_cast<void*>(address), &object) != 0) {
    return {};
  }
  const auto* file = static_cast<const char*>(object.dlfo_map_start);
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(file);
  if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return {};
  for (const ElfW(Phdr) & segment :
       std::span(reinterpret_cast<const ElfW(Phdr)*>(file + header->e_phoff),
                 header->e_phnum)) {
    const uintptr_t start = object.dlfo_link_map->l_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        address - start < segment.p_filesz) {
      return {reinterpret_cast<const uint8_t*>(start), segment.p_filesz};
    }
  }
  return {};
}

// Whether `address` follows a call into another shared object. libc keeps no
// frame pointers on x86-64, so nothing else points to the function that called.
bool FollowsLibraryCall([[maybe_unused]] uintptr_t address,
                        [[maybe_unused]] std::span<const uint8_t> code) {
#ifdef __x86_64__
  const auto has = [&](uintptr_t at, std::initializer_list<uint8_t> bytes) {
    at -= reinterpret_cast<uintptr_t>(code.data());
    return at < code.size() - sizeof(uint64_t) &&
           std::equal(bytes.begin(), bytes.end(), &code[at]);
  };
  if (has(address - 6, {0xff, 0x15})) return true;  // call *GOT(%rip)
  if (!has(address - 5, {0xe8})) return false;
  int32_t distance = 0;
  std::memcpy(&distance, reinterpret_cast<const char*>(address - 4), 4);
  uintptr_t stub = address + distance;
  if (has(stub, {0xf3, 0x0f, 0x1e, 0xfa})) stub += 4;  // endbr64
  return has(stub, {0xff, 0x25}) || has(stub, {0xf2, 0xff, 0x25});
#else
  return false;
#endif
}

bool LeadsTo(uintptr_t outermost, uintptr_t frame,
             std::span<const char> stack) {
  if (frame == outermost) return true;
  const uintptr_t first = frame;
  for (uintptr_t inner = 0; frame != outermost;
       inner = frame, frame = PeekWord(frame)) {
    if (frame <= inner || !HoldsRecord(stack, frame)) return false;
  }
  return !CodeAround(PeekWord(first + offsetof(FrameRecord, return_address)))
              .empty();
}

}  // namespace

Standpoint InterruptedAt(const void* context) {
  const mcontext_t& saved =
      static_cast<const ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
  return {static_cast<uintptr_t>(saved.gregs[REG_RIP]),
          static_cast<uintptr_t>(saved.gregs[REG_RBP])};
#else
  return {saved.pc, saved.regs[29]};
#endif
}

std::span<uintptr_t> SearchFrames(uintptr_t address, uintptr_t stack_pointer,
                                  uintptr_t outermost,
                                  std::span<const char> stack, Frames& frames) {
  constexpr size_t kFurthest = size_t{96} << 10;
  const std::span<const uint8_t> library = CodeAround(address);
  size_t count = 0;
  frames[count++] = address - 1;
  uintptr_t at = stack_pointer;
  const auto in_reach = [&] {
    return at - stack_pointer < kFurthest && HoldsRecord(stack, at);
  };
  // First the call that left the program, and from there the frames.
  for (; in_reach() && count == 1; at += sizeof(uintptr_t)) {
    const uintptr_t word = PeekWord(at);
    const std::span<const uint8_t> code = CodeAround(word);
    if (!code.empty() && code.data() != library.data() &&
        FollowsLibraryCall(word, code)) {
      frames[count++] = word - 1;
    }
  }
  if (count == 1) at = stack_pointer;
  while (in_reach() && !LeadsTo(outermost, at, stack)) at += sizeof(uintptr_t);
  if (in_reach()) {
    count += WalkFrames({.frame = at}, stack, std::span(frames).subspan(count))
                 .size();
  }
  return std::span(frames).first(count);
}

}  // namespace weft::internal
