// A fiber that waits is its stack pointer. There lie the registers that a call must preserve.
#include "card/fiber.h"

#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
enum {
    FRAME_WORDS = 8, // the last leaves the stack as a call would
    RETURN_WORD = 6
};
#define SWITCH                                                                                     \
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"                           \
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"                                                           \
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
#elif defined(__aarch64__)
enum {
    FRAME_WORDS = 20,
    RETURN_WORD = 11
};
// clang-format off
#define EACH_PAIR(move)                                                                            \
    move " x19, x20, [sp]\n"       move " x21, x22, [sp, 16]\n"  move " x23, x24, [sp, 32]\n"      \
    move " x25, x26, [sp, 48]\n"   move " x27, x28, [sp, 64]\n"  move " x29, x30, [sp, 80]\n"      \
    move " d8, d9, [sp, 96]\n"     move " d10, d11, [sp, 112]\n" move " d12, d13, [sp, 128]\n"     \
    move " d14, d15, [sp, 144]\n"
#define SWITCH                                                                                     \
    "sub sp, sp, 160\n" EACH_PAIR("stp")                                                           \
    "mov x2, sp\n str x2, [x0]\n mov sp, x1\n"                                                     \
    EACH_PAIR("ldp") "add sp, sp, 160\n"
// clang-format on
#else
#error "CUDA runs only on x86-64 and 64-bit ARM"
#endif

__asm__(".pushsection .text\n.balign 16\n.globl fiber_switch\n.hidden fiber_switch\n"
        "fiber_switch:\n" SWITCH "ret\n.popsection");

void *fiber_create(void *stack_end, void (*start)(void)) {
    uintptr_t *frame = (uintptr_t *)stack_end - FRAME_WORDS;
    memset(frame, 0, FRAME_WORDS * sizeof *frame);
    frame[RETURN_WORD] = (uintptr_t)start;
    return frame;
}
