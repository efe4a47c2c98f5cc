#include "heap/call_sites.h"

#include <string.h>

#include "base/arith.h"
#include "base/own_calls.h"

#if defined(__x86_64__) || defined(__aarch64__)

#define REACH 96        /* bytes from the loading of an argument to its call, at most */
#define LONGEST_STUB 16 /* the linker's, which jumps through a slot */

/* Zero beyond the code, where a stray pattern may point. */
static inline uint32_t word_at(struct iso_region code, uintptr_t address)
{
    uint32_t word = 0;
    if (iso_fits(address - (uintptr_t)code.base, sizeof word, code.size))
        memcpy(&word, (const void *)address, sizeof word);
    return word;
}

static inline uintptr_t extend_sign(uint32_t value, unsigned bits)
{
    uintptr_t sign = (uintptr_t)1 << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

#if defined(__x86_64__)

#define STEP 1

/* A displacement counts from the end of its instruction. */
static inline uintptr_t displaced(struct iso_region code, uintptr_t field)
{
    return field + 4 + extend_sign(word_at(code, field), 32);
}

/* 0 unless there is a call or a tail call here. */
static inline uintptr_t slot_called_at(struct iso_region code, uintptr_t at, bool is_for_stub)
{
    uint32_t opcode = word_at(code, at);
    if ((opcode & 0xffff) == 0x15ff) /* call *slot(%rip) */
        return displaced(code, at + 2);
    if ((opcode & 0xffff) == 0x25ff && !is_for_stub) /* jmp *slot(%rip) */
        return displaced(code, at + 2);
    if ((opcode & 0xfe) != 0xe8) /* call, jmp */
        return 0;
    uintptr_t stub = displaced(code, at + 1);
    for (uintptr_t in = stub; in < stub + LONGEST_STUB; in++)
        if ((word_at(code, in) & 0xffff) == 0x25ff) /* jmp *slot(%rip) */
            return displaced(code, in + 2);
    return 0;
}

static bool loads_argument(struct iso_region code, uintptr_t at, int argument, uint32_t *number)
{
    static const uint8_t moves[] = {0xbf, 0xbe, 0xba, 0xb9}; /* to edi, esi, edx and ecx */
    *number = word_at(code, at + 1);
    return (word_at(code, at) & 0xff) == moves[argument];
}

#else

#define STEP 4

/* 0 unless there is a call or a tail call here. */
static inline uintptr_t slot_called_at(struct iso_region code, uintptr_t at, bool is_for_stub)
{
    (void)is_for_stub;
    uint32_t branch = word_at(code, at);
    if ((branch & 0x7c000000) != 0x14000000) /* bl, b */
        return 0;
    uintptr_t stub = at + 4 * extend_sign(branch, 26);
    for (uintptr_t in = stub; in < stub + LONGEST_STUB / 2; in += STEP) {
        uint32_t page = word_at(code, in);
        uint32_t load = word_at(code, in + STEP);
        if ((page & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211) /* adrp, ldr */
            return iso_round_down(in, 4096) +
                   4096 * extend_sign((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21) +
                   8 * (uintptr_t)(load >> 10 & 0xfff);
    }
    return 0;
}

static bool loads_argument(struct iso_region code, uintptr_t at, int argument, uint32_t *number)
{
    uint32_t move = word_at(code, at);
    *number = move >> 5 & 0xffff;
    return (move & 0x7fe0001f) == (0x52800000 | (uint32_t)argument); /* movz */
}

#endif

static bool has_argument(struct iso_region code, uintptr_t call,
                         const struct iso_call_pattern *pattern)
{
    uint32_t number;
    for (uintptr_t at = call - REACH; at < call; at += STEP)
        if (loads_argument(code, at, pattern->argument, &number) && pattern->matches(number))
            return true;
    return false;
}

bool iso_code_has_call(struct iso_region code, const struct iso_call_pattern *pattern)
{
    uintptr_t end = (uintptr_t)code.base + code.size;
    for (uintptr_t at = iso_round_up((uintptr_t)code.base, STEP); at < end; at += STEP)
        if (slot_called_at(code, at, pattern->is_for_stub) == pattern->slot &&
            !iso_is_own_call(at) && (!pattern->matches || has_argument(code, at, pattern)))
            return true;
    return false;
}

#else

bool iso_code_has_call(struct iso_region code, const struct iso_call_pattern *pattern)
{
    (void)code, (void)pattern;
    return true;
}

#endif
