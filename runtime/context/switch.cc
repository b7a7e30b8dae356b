#include "runtime/context/switch.h"

// The optimiser must not learn which registers the switch's own code leaves
// alone: the other context changes them all.
#ifdef __clang__
#define WEFT_OPAQUE_CALL [[gnu::noinline]] WEFT_NOT_INSTRUMENTED
#else
#define WEFT_OPAQUE_CALL [[gnu::noipa]] WEFT_NOT_INSTRUMENTED
#endif

namespace weft::internal {

#ifdef __x86_64__

// r12 to r15 and the floating-point mode stay in the red zone of the suspended
// stack, so that the Context describes the caller's own frame to a debugger.
//
// If `to` was suspended at the same call site, a return is predicted correctly
// and keeps the CPU's return stack in step. Otherwise a return would always be
// mispredicted, where an indirect jump usually is not.
WEFT_OPAQUE_CALL [[gnu::naked, gnu::no_stack_protector]] void SwitchRegisters(
    Context* /*from*/, Context* /*to*/) {
  asm(R"(
    stmxcsr -40(%rsp)
    fnstcw -36(%rsp)
    movq (%rsp), %rcx
    movq %rcx, 8(%rdi)
    movq %rbp, 16(%rdi)
    movq %rbx, 24(%rdi)
    movq %r12, -8(%rsp)
    movq %r13, -16(%rsp)
    movq %r14, -24(%rsp)
    movq %r15, -32(%rsp)
    movl -40(%rsp), %r8d
    movzwl -36(%rsp), %r9d
    leaq 8(%rsp), %rax

    movq (%rsi), %rdx
    leaq -8(%rdx), %rsp
    movq 16(%rsi), %rbp
    movq 24(%rsi), %rbx
    # Published only now: until rsp moved, a signal could land on that stack.
    movq %rax, (%rdi)
    movq -8(%rsp), %r12
    movq -16(%rsp), %r13
    movq -24(%rsp), %r14
    movq -32(%rsp), %r15

    # Compares the modes, without the exception flags of MXCSR.
    xorl -40(%rsp), %r8d
    andl $-64, %r8d
    xorw -36(%rsp), %r9w
    orl %r9d, %r8d
    jnz 3f
1:  movq 8(%rsi), %rdx
    cmpq %rcx, %rdx
    jne 2f
    ret
2:  addq $8, %rsp
    jmp *%rdx
3:  ldmxcsr -40(%rsp)
    fnclex
    fldcw -36(%rsp)
    jmp 1b
  )");
}

#else

// Signed return addresses need nothing: each stays on its own stack, and the
// threads of a process share their keys.
WEFT_OPAQUE_CALL void SwitchRegisters(Context* from, Context* to) {
  const FloatingPointMode mode = FloatingPointMode::Read();
  register void* x0 asm("x0") = from;
  register void* x1 asm("x1") = to;
  asm volatile(
      "adr x2, 1f\n\t"
      "stp x2, x29, [x0, #8]\n\t"
      "str x19, [x0, #24]\n\t"
      "mov x2, sp\n\t"
      "ldp x3, x16, [x1]\n\t"
      "ldp x29, x19, [x1, #16]\n\t"
      "mov sp, x3\n\t"
      "mov x30, xzr\n\t"  // A new fiber's return address.
      // Published only now: until sp moved, a signal could land on that stack.
      "stlr x2, [x0]\n\t"
      // With branch target identification, only x16 or x17 may jump to the
      // start of a function.
      "br x16\n"
      "1: hint #36"  // `bti j`, in a form that every assembler knows.
      : "+r"(x0), "+r"(x1)
      :
      // On Linux, x18 is a temporary like any other.
      : "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",
        "x13", "x14", "x15", "x16", "x17", "x18", "x20", "x21", "x22", "x23",
        "x24", "x25", "x26", "x27", "x28", "x30", "v0", "v1", "v2", "v3", "v4",
        "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
        "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25",
        "v26", "v27", "v28", "v29", "v30", "v31", "cc", "memory");
  SetFloatingPointMode(mode);
}

#endif

}  // namespace weft::internal
