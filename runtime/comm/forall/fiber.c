#include "runtime/comm/forall/fiber.h"

#include <stdint.h>
#include <string.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/log.h"

bool iso_fibers_are_slow;

static bool has_sanitizer;

/* Of the switch that is under way. */
static ISO_THREAD_LOCAL struct iso_fiber *left;

/* iso_fiber_jump pushes the registers that a call must keep, changes stacks and pops the other's. A
 * new stack is laid out to return into iso_fiber_entry, with `begin` in the first of those
 * registers and its argument in the second. A backtrace ends in either, as a signal may come
 * while the registers belong to neither stack. */
void iso_fiber_jump(void **from, void *to) ISO_HIDDEN;
void iso_fiber_entry(void) ISO_HIDDEN;

#define FUNCTION(name, body)                                                                       \
    __asm__(".pushsection .text\n.p2align 4\n.globl " name "\n.hidden " name "\n.type " name       \
            ", %function\n" name ":\n.cfi_startproc\n" body ".cfi_endproc\n.size " name            \
            ", .-" name "\n.popsection")

#if defined(__x86_64__)
#define SAVED_WORDS 7
#define RETURN_WORD 6
FUNCTION("iso_fiber_jump", ".cfi_undefined rip\n"
                           "push %rbp; push %r15; push %r14; push %r13; push %r12; push %rbx\n"
                           "mov %rsp, (%rdi); mov %rsi, %rsp\n"
                           "pop %rbx; pop %r12; pop %r13; pop %r14; pop %r15; pop %rbp\n"
                           "ret\n");
FUNCTION("iso_fiber_entry", ".cfi_undefined rip\nnop; mov %r12, %rdi; call *%rbx; ud2\n");

static bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer)); /* does nothing if there is none */
    return pointer != 0;
}
#elif defined(__aarch64__)
#define SAVED_WORDS 20
#define RETURN_WORD 11
FUNCTION("iso_fiber_jump",
         ".cfi_undefined x30\n"
         "hint #34\n" /* bti c */
         "stp x19, x20, [sp, #-160]!\n"
         "stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]; stp x25, x26, [sp, #48]\n"
         "stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]; stp d8, d9, [sp, #96]\n"
         "stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]\n"
         "mov x2, sp; str x2, [x0]; mov sp, x1\n"
         "ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x25, x26, [sp, #48]\n"
         "ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]; ldp d8, d9, [sp, #96]\n"
         "ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]\n"
         "ldp x19, x20, [sp], #160\n"
         "ret\n");
FUNCTION("iso_fiber_entry", ".cfi_undefined x30\nmov x0, x20; blr x19; brk #0\n");

static bool has_shadow_stack(void)
{
    register uint64_t missing __asm__("x16") = 1; /* the guarded control stack's bit */
    __asm__ volatile("hint #40" : "+r"(missing)); /* chkfeat, which older CPUs ignore */
    return missing == 0;
}
#endif

void iso_fibers_prepare(void)
{
#ifdef SAVED_WORDS
    iso_fibers_are_slow |= has_shadow_stack();
#else
    iso_fibers_are_slow = true;
#endif
    has_sanitizer = __sanitizer_start_switch_fiber || __tsan_switch_to_fiber;
}

/* This is how AddressSanitizer says where the thread's own stack is. */
static void arrive(void *fake_stack)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, &left->stack, &left->stack_size);
}

static void begin(void (*run)(void))
{
    arrive(NULL);
    run();
}

static void begin_slowly(unsigned high, unsigned low)
{
    begin((void (*)(void))(uintptr_t)((uint64_t)high << 32 | low));
}

void iso_fiber_start(struct iso_fiber *fiber, void (*run)(void))
{
    char *top = (char *)fiber->stack + fiber->stack_size;
    size_t used = 16 * ISO_KIB; /* by frames that never returned, and by what follows */
    iso_annotate_usable(top - used, used);
    fiber->tsan = __tsan_create_fiber ? __tsan_create_fiber(0) : NULL;
    if (iso_fibers_are_slow) {
        ucontext_t *context = fiber->context =
            (ucontext_t *)iso_round_down((uintptr_t)top - sizeof *context, ISO_CACHE_LINE);
        if (getcontext(context) != 0)
            iso_fatal("getcontext: %m");
        context->uc_link = NULL;
        context->uc_stack =
            (stack_t){.ss_sp = (void *)fiber->stack,
                      .ss_size = (size_t)((char *)context - (const char *)fiber->stack)};
        uint64_t address = (uintptr_t)run;
        makecontext(context, (void (*)(void))begin_slowly, 2, (unsigned)(address >> 32),
                    (unsigned)address);
        return;
    }
#ifdef SAVED_WORDS
    uintptr_t *saved = (uintptr_t *)top - SAVED_WORDS;
    memset(saved, 0, SAVED_WORDS * sizeof *saved);
    saved[0] = (uintptr_t)begin;
    saved[1] = (uintptr_t)run;
    saved[RETURN_WORD] = (uintptr_t)iso_fiber_entry;
    fiber->stack_pointer = saved;
#endif
}

void iso_fiber_finish(struct iso_fiber *fiber)
{
    if (fiber->tsan)
        __tsan_destroy_fiber(fiber->tsan);
    fiber->tsan = NULL;
}

static __attribute__((noinline)) void jump_slowly(struct iso_fiber *from,
                                                  const struct iso_fiber *to)
{
    ucontext_t here;
    from->context = &here;
    if (swapcontext(&here, to->context) != 0)
        iso_fatal("swapcontext: %m");
    from->context = NULL;
}

static __attribute__((noinline)) void switch_slowly(struct iso_fiber *from, struct iso_fiber *to,
                                                    bool ends)
{
    left = from;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(ends ? NULL : &from->fake_stack, to->stack, to->stack_size);
    if (__tsan_switch_to_fiber) {
        from->tsan = __tsan_get_current_fiber();
        __tsan_switch_to_fiber(to->tsan, 0);
    }
#ifdef SAVED_WORDS
    if (!iso_fibers_are_slow)
        iso_fiber_jump(&from->stack_pointer, to->stack_pointer);
    else
#endif
        jump_slowly(from, to);
    arrive(from->fake_stack);
}

void iso_fiber_switch(struct iso_fiber *from, struct iso_fiber *to, bool ends)
{
#ifdef SAVED_WORDS
    if (ISO_LIKELY(!iso_fibers_are_slow && !has_sanitizer)) {
        iso_fiber_jump(&from->stack_pointer, to->stack_pointer);
        return;
    }
#endif
    switch_slowly(from, to, ends);
}
