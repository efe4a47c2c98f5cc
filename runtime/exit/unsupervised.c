#include "runtime/exit/unsupervised.h"

#include <errno.h>

#include "base/os.h"
#include "base/settings.h"
#include "runtime/comm/network.h"
#include "runtime/comm/rma.h"
#include "runtime/exit/monitor.h"

#define CHECK_EVERY (200 * ISO_MS)
#define RECEIPT_TIME ISO_SECOND
#define FAN_OUT 8

static const struct iso_boot *boot(void)
{
    return iso_monitor.config.boot;
}

static struct iso_unsupervised_words *words_of(int pe)
{
    return &iso_ending_words_of(pe)->unsupervised;
}

static void check(int error)
{
    if (error != 0) {
        errno = error;
        iso_fatal_network("cannot use the mutex that shows other PEs that this one lives: %m");
    }
}

void iso_life_prepare(void)
{
    pthread_mutexattr_t robust;
    if (boot()->is_supervised)
        return;
    check(pthread_mutexattr_init(&robust));
    check(pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED));
    check(pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST));
    pthread_mutex_t *life = &words_of(iso_facts->pe)->life;
    if (pthread_mutex_init(life, &robust) != 0) { /* as under an emulator */
        iso_debug("there are no robust mutexes, so this PE's neighbours would miss its death");
        check(pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_STALLED));
        check(pthread_mutex_init(life, &robust));
    }
    check(pthread_mutexattr_destroy(&robust));
}

void iso_life_begin(void)
{
    if (!boot()->is_supervised)
        check(pthread_mutex_lock(&words_of(iso_facts->pe)->life));
}

void iso_life_end(void)
{
    if (!boot()->is_supervised)
        check(pthread_mutex_unlock(&words_of(iso_facts->pe)->life));
}

bool iso_life_note_loss(int pe)
{
    if (boot()->is_supervised || boot()->can_abort ||
        !__sync_bool_compare_and_swap(&words_of(iso_facts->pe)->silent, 0, (uint32_t)pe + 1))
        return false;
    iso_monitor_ring(iso_facts->pe);
    return true;
}

/* Nothing is waited for, as any of these PEs may be gone. Each that hears of it does the same. */
static void spread(uint32_t lost)
{
    int me = iso_facts->pe;
    if (!lost || boot()->can_abort ||
        __atomic_exchange_n(&words_of(me)->has_spread, 1, __ATOMIC_RELAXED))
        return;
    for (long distance = 1; distance < iso_facts->n_pes; distance *= 2) {
        int pe = (int)((me + distance) % iso_facts->n_pes);
        if (iso_node_of(pe) != iso_node_of(me) && (uint32_t)pe + 1 != lost)
            iso_exit_status_send(pe, ISO_ENDING_WORD(unsupervised.reported), lost);
    }
    iso_flush();
}

/* The PEs of a node watch each other in a ring. The link notices the rest. */
uint64_t iso_life_check(void)
{
    if (boot()->is_supervised)
        return ISO_FOREVER;
    const struct iso_group *group = &boot()->group;
    int next = boot()->local_pes[(group->local_rank + 1) % group->local_size];
    uint32_t *dead = &words_of(iso_node_of(group->pe))->dead;
    if (next != group->pe && iso_ending_words_of(next)) {
        int error = pthread_mutex_trylock(&words_of(next)->life);
        if (error == 0)
            check(pthread_mutex_unlock(&words_of(next)->life));
        else if (error == EOWNERDEAD)
            __sync_bool_compare_and_swap(dead, 0, (uint32_t)next + 1);
    }
    __sync_bool_compare_and_swap(dead, 0, iso_flag(&words_of(group->pe)->reported));
    uint32_t lost = iso_flag(dead);
    spread(lost ? lost : iso_flag(&words_of(group->pe)->silent));
    if (lost)
        iso_fatal_network("lost PE %u, which has ended without shmem_finalize or cannot be reached",
                          lost - 1);
    if (iso_boot_is_lost(boot()))
        iso_fatal_network("lost the launcher, which has died or been killed; ending this PE");
    return CHECK_EVERY;
}

/* The nodes' first PEs form a tree, and the other PEs hang on theirs. */
struct family {
    enum iso_closing which;
    int parent; /* or -1 */
    int children[FAN_OUT];
    uint32_t child_count;
    uint32_t neighbour_count;
};

static struct family find_family(enum iso_closing which)
{
    int me = iso_facts->pe;
    struct family family = {.which = which, .parent = iso_node_of(me)};
    if (family.parent != me)
        return family;
    family.parent = -1;
    long own = 0;
    for (int pe = 0; pe < me; pe++)
        own += iso_node_of(pe) == pe;
    for (int pe = 0, node = 0; pe < iso_facts->n_pes; pe++) {
        family.neighbour_count += pe != me && iso_node_of(pe) == me;
        if (iso_node_of(pe) != pe)
            continue;
        if (own > 0 && node == (own - 1) / FAN_OUT)
            family.parent = pe;
        if (node > 0 && (node - 1) / FAN_OUT == own)
            family.children[family.child_count++] = pe;
        node++;
    }
    return family;
}

static void count_on(int pe, const uint32_t *own_word)
{
    size_t offset = (size_t)((const char *)own_word - (char *)iso_ending_words_of(iso_facts->pe));
    struct iso_place word = iso_place_plus(iso_monitor.words, offset);
    iso_atomic(iso_default_context(), pe, word,
               &(struct iso_atomic){ISO_ATOMIC_ADD, sizeof *own_word, 1, 0}, NULL, 0);
    if (iso_ending_words_of(pe))
        iso_futex_wake((uint32_t *)iso_mapped(pe, word));
    else
        iso_flush();
}

/* A PE on another node cannot wake this one. */
static void await(uint32_t *word, uint32_t count, uint64_t longest)
{
    uint64_t began = iso_now();
    for (uint32_t seen; (seen = iso_flag(word)) < count && iso_now() - began < longest;) {
        iso_life_check();
        iso_futex_wait(word, seen, iso_min(100 * ISO_US + (iso_now() - began) / 8, 20 * ISO_MS));
    }
}

/* Nobody answers a round's last messages, so after the second a node stays until its children have
 * said that they got them. That word may be lost as they close, which costs only time. */
static void take_round(const struct family *family, uint32_t round, uint64_t longest)
{
    struct iso_closing_words *own = &words_of(iso_facts->pe)->closings[family->which];
    uint32_t arrivals = round * (family->child_count + family->neighbour_count);
    await(&own->arrivals, arrivals, longest);
    if (family->parent >= 0) {
        count_on(family->parent, &own->arrivals);
        await(&own->releases, round, longest);
    }
    for (uint32_t i = 0; i < family->child_count; i++)
        count_on(family->children[i], &own->releases);
    if (round == 2) {
        if (family->parent >= 0 && iso_node_of(iso_facts->pe) == iso_facts->pe)
            count_on(family->parent, &own->arrivals);
        await(&own->arrivals, arrivals + family->child_count, RECEIPT_TIME);
    }
    for (int rank = 1; family->neighbour_count > 0 && rank < boot()->group.local_size; rank++)
        count_on(boot()->local_pes[rank], &own->releases);
}

/* The first round may be long, so a lost PE must still be noticed. The second says that it no
 * longer would be, anywhere. */
void iso_closing_barrier(enum iso_closing which)
{
    if (boot()->is_supervised) {
        iso_comm_expect_silence();
        iso_boot_barrier(boot());
        return;
    }
    struct family family = find_family(which);
    take_round(&family, 1, ISO_FOREVER);
    iso_comm_expect_silence();
    uint64_t timeout = iso_settings[ISO_SET_PEER_TIMEOUT].number;
    take_round(&family, 2, timeout ? timeout * ISO_SECOND : ISO_FOREVER);
}
