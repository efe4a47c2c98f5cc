#include "runtime/inspect/race/threads.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/symbols.h"
#include "runtime/comm/facts.h"
#include "runtime/inspect/race/mail.h"
#include "runtime/inspect/race/target.h"

/* A number that is used again makes its earlier thread seem to precede the later. So this many are
 * used before any is. */
#define FRESH_NUMBERS 32

ISO_THREAD_LOCAL struct iso_race_caller iso_race_caller;

static struct {
    unsigned pe; /* these two outlive a finalize */
    size_t n_pes;
    uint64_t epochs;
    pthread_key_t key;
    pthread_mutex_t lock; /* for the table, and for sending */
    struct iso_thread table[ISO_CLOCK_THREADS];
    bool is_live[ISO_CLOCK_THREADS];
    unsigned next;
} threads = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void remove_thread(void *argument)
{
    struct iso_thread *thread = argument;
    iso_race_caller = (struct iso_race_caller){NULL, 1}; /* what remains of it is not followed */
    pthread_mutex_lock(&threads.lock);
    threads.is_live[thread->number] = false;
    pthread_mutex_unlock(&threads.lock);
}

void iso_race_threads_start(void)
{
    if (threads.n_pes == 0 && pthread_key_create(&threads.key, remove_thread) != 0)
        iso_fatal("the race detector cannot follow threads, as there are too many pthread keys");
    threads.pe = (unsigned)iso_facts->pe;
    threads.n_pes = (size_t)iso_facts->n_pes;
}

static struct iso_thread *take_number(void)
{
    for (unsigned i = 0; i < ISO_CLOCK_THREADS; i++) {
        unsigned number = i < FRESH_NUMBERS ? (threads.next + i) % FRESH_NUMBERS : i;
        if (!threads.is_live[number]) {
            threads.is_live[number] = true;
            threads.next = number + 1;
            threads.table[number].number = number;
            return &threads.table[number];
        }
    }
    return NULL;
}

struct iso_thread *iso_race_thread_add(void)
{
    pthread_mutex_lock(&threads.lock);
    struct iso_thread *thread = take_number();
    pthread_mutex_unlock(&threads.lock);
    if (!thread)
        iso_fatal("the race detector follows at most %d threads of a PE at once",
                  ISO_CLOCK_THREADS);
    if (!thread->sent)
        thread->sent = calloc(threads.n_pes, sizeof *thread->sent);
    if (!thread->sent || pthread_setspecific(threads.key, thread) != 0)
        iso_fatal("malloc has no memory for the race detector's record of a thread");
    thread->load = (union iso_traits){0};
    thread->load.pe = threads.pe;
    thread->load.thread = thread->number;
    thread->store = thread->load;
    thread->store.touch = ISO_TOUCH_WRITE;
    thread->clock.count = 0;
    thread->version++;
    iso_race_caller.thread = thread;
    iso_race_tick();
    return thread;
}

void iso_race_tick(void)
{
    iso_race_thread()->epoch = __atomic_add_fetch(&threads.epochs, 1, __ATOMIC_RELAXED);
}

union iso_traits iso_race_traits(void)
{
    return iso_race_thread()->load;
}

/* With its own entry brought up to date. */
static struct iso_clock *clock_of(struct iso_thread *thread)
{
    struct iso_actor self = {threads.pe, thread->number, ISO_NO_CONTEXT};
    iso_clock_raise(&thread->clock, iso_clock_key(self, ISO_DONE, 0), thread->epoch);
    return &thread->clock;
}

void iso_race_advance(unsigned context, enum iso_progress progress, int target)
{
    struct iso_thread *thread = iso_race_thread();
    bool after_fence = progress == ISO_DELIVERED;
    thread->version += iso_clock_promote(
        clock_of(thread), (struct iso_actor){threads.pe, 0, after_fence ? context : ISO_NO_CONTEXT},
        after_fence ? ISO_FENCED : ISO_DONE, context, progress, target);
}

static void send_clock(struct iso_thread *thread, int pe)
{
    const struct iso_clock *clock = clock_of(thread);
    for (size_t at = 0; at < clock->count; at += ISO_NOTE_ENTRIES) {
        size_t count = iso_min(clock->count - at, ISO_NOTE_ENTRIES);
        struct iso_note note = {ISO_NOTE_CLOCK, (uint8_t)thread->number,    (uint8_t)count,
                                at == 0,        at + count == clock->count, .epoch = thread->epoch};
        memcpy(note.entries, clock->entries + at, count * sizeof *clock->entries);
        iso_mail_send(pe, &note);
    }
    thread->sent[pe] = thread->version;
}

/* The notes get a new epoch. */
static void send(int pe, struct iso_note *notes, size_t count)
{
    struct iso_thread *thread = iso_race_thread();
    pthread_mutex_lock(&threads.lock);
    iso_race_tick();
    if (thread->sent[pe] != thread->version && notes->kind != ISO_NOTE_QUERY)
        send_clock(thread, pe);
    for (size_t i = 0; i < count; i++) {
        notes[i].thread = (uint8_t)thread->number;
        notes[i].epoch = thread->epoch;
        iso_mail_send(pe, &notes[i]);
    }
    pthread_mutex_unlock(&threads.lock);
    if (pe == iso_facts->pe) /* as the thread will acquire nothing before it goes on */
        iso_target_read_notes();
}

static uint64_t export(const void *address)
{
    uint64_t place = iso_race_place(address);
    uint32_t index = iso_site_for(place, (union iso_traits){0});
    struct iso_site *site = &iso_sites[index];
    uint64_t exported = __atomic_load_n(&site->exported, __ATOMIC_RELAXED);
    if (!exported)
        __atomic_store_n(&site->exported, exported = iso_place_export(site->address),
                         __ATOMIC_RELAXED);
    return exported;
}

void iso_race_announce(int pe, const void *site, const struct iso_remote_access *accesses,
                       size_t count)
{
    struct iso_note notes[2];
    ISO_ASSERT(count > 0 && count <= ISO_COUNT(notes));
    for (size_t i = 0; i < count; i++) {
        const struct iso_remote_access *access = &accesses[i];
        notes[i] = (struct iso_note){ISO_NOTE_ACCESS, .region = (uint8_t)access->place.region,
                                     .access = {export(site), access->traits, access->place.offset,
                                                access->blocks.block, access->blocks.stride,
                                                access->blocks.count}};
        notes[i].access.traits.is_exported = true;
    }
    send(pe, notes, count);
}

void iso_race_release(int home, uint64_t object)
{
    if (home < 0 || home == iso_facts->pe)
        iso_target_release(object, clock_of(iso_race_thread()));
    else
        send(home, &(struct iso_note){ISO_NOTE_RELEASE, .sync.object = object}, 1);
    iso_race_tick();
}

static void ask(int pe, struct iso_note query)
{
    struct iso_thread *thread = iso_race_thread();
    query.sync.ticket = iso_mail_take_ticket();
    send(pe, &query, 1);
    iso_mail_await_answer(pe, query.sync.ticket, &thread->answer, iso_target_try_notes);
    if (iso_clock_join(&thread->clock, &thread->answer)) {
        thread->version++;
        iso_target_read_notes();
    }
}

void iso_race_acquire(int home, uint64_t object)
{
    struct iso_thread *thread = iso_race_thread();
    if (home < 0 || home == iso_facts->pe)
        thread->version += iso_target_acquire(object, &thread->clock);
    else
        ask(home, (struct iso_note){ISO_NOTE_QUERY, .sync.object = object});
}

void iso_race_acquire_word(int pe, struct iso_place word, size_t width)
{
    struct iso_thread *thread = iso_race_thread();
    if (pe == iso_facts->pe)
        thread->version += iso_target_acquire_word(iso_own(word), width, &thread->clock);
    else
        ask(pe, (struct iso_note){ISO_NOTE_QUERY, .region = (uint8_t)word.region,
                                  .sync = {word.offset, width}});
}

void iso_race_send_message(int pe)
{
    send(pe, &(struct iso_note){ISO_NOTE_MESSAGE}, 1);
    iso_race_tick();
}

void iso_race_handle_message(int sender)
{
    struct iso_thread *thread = iso_race_thread();
    thread->version += iso_target_acquire_message(sender, &thread->clock);
}
