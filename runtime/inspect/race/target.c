#include "runtime/inspect/race/target.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/os.h"
#include "runtime/comm/wait.h"
#include "runtime/inspect/race/mail.h"
#include "runtime/inspect/race/threads.h"

#define OBJECTS 16384
#define LOOK_AHEAD 8 /* notes */
#define HISTORY 4    /* clocks kept for each thread that sends; an older access gets the oldest */
#define MESSAGES_OF(sender) ((uint64_t)1 << 62 | (uint64_t)(sender))

/* PEs of other nodes cannot wake the thread, so it naps for a part of the time since a note came.
 */
#define SHORTEST_NAP (20 * ISO_US)
#define LONGEST_NAP (2 * ISO_MS)

struct history {
    unsigned latest;
    struct version {
        uint64_t since; /* epoch */
        struct iso_clock clock;
    } versions[HISTORY];
    struct iso_clock arriving;
};

struct sender {
    struct history *threads[ISO_CLOCK_THREADS];
    bool is_being_read;
    uint64_t messages_announced;
    uint64_t messages_handled;
};

struct question {
    int sender;
    struct iso_note note;
};

/* It guards all but the thread's own fields. Reading a note may evict a write, which takes it
 * again. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* The clocks outlive a finalize, as the shadow does. */
static struct {
    struct sender **senders;
    struct iso_clock objects[OBJECTS];
    struct iso_clock scratch;
    struct question *questions;
    size_t question_count;
    bool is_open;
    pthread_t thread;
    bool must_stop;
} target;

static void *zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        iso_fatal("malloc has no memory for the race detector's records");
    return memory;
}

static struct sender *sender_of(int pe)
{
    if (!target.senders[pe])
        target.senders[pe] = zeroed(sizeof(struct sender));
    return target.senders[pe];
}

static struct history *history_of(int pe, unsigned thread)
{
    struct history **history = &sender_of(pe)->threads[thread];
    if (!*history)
        *history = zeroed(sizeof **history);
    return *history;
}

static struct iso_clock *clock_at(struct history *history, uint64_t epoch)
{
    unsigned version = history->latest;
    for (int older = 1; older < HISTORY && history->versions[version % HISTORY].since > epoch;
         older++)
        version--;
    return &history->versions[version % HISTORY].clock;
}

static struct iso_clock *object_of(uint64_t object)
{
    return &target.objects[iso_mix(object) % OBJECTS];
}

static void release_as(struct iso_clock *object, int pe, unsigned thread, uint64_t epoch)
{
    iso_clock_join(object, clock_at(history_of(pe, thread), epoch));
    iso_clock_raise(object, iso_clock_key((struct iso_actor){(unsigned)pe, thread}, ISO_DONE, 0),
                    epoch);
}

/* For a flag that is stored through a pointer, and so follows the fences of every context. */
static void deliver_all_fenced(struct iso_clock *clock, unsigned pe)
{
    for (size_t i = 0; i < clock->count; i++) { /* what is added comes after `i` */
        struct iso_clock_entry entry = clock->entries[i];
        struct iso_actor actor = iso_clock_actor(entry.key);
        if (actor.pe == pe && iso_clock_progress(entry.key) == ISO_FENCED)
            iso_clock_raise(clock, iso_clock_key(actor, ISO_DELIVERED, iso_facts->pe), entry.epoch);
    }
}

void iso_target_keep_release(const void *address, struct iso_record write)
{
    union iso_traits traits = iso_sites[write.site].traits;
    struct iso_actor actor = iso_actor_of(traits);
    if (!traits.is_exported) /* this PE's threads release for themselves */
        return;
    pthread_mutex_lock(&lock);
    struct iso_clock *released = &target.scratch;
    released->count = 0;
    release_as(released, (int)actor.pe, actor.thread, write.epoch);
    if (actor.context != ISO_NO_CONTEXT) {
        iso_clock_promote(released, actor, ISO_FENCED, actor.context, ISO_DELIVERED, iso_facts->pe);
        iso_clock_raise(released, iso_clock_key(actor, ISO_OBSERVED, iso_facts->pe), write.epoch);
    } else {
        deliver_all_fenced(released, actor.pe);
    }
    if (traits.has_signal && traits.is_word) {
        unsigned tag =
            traits.touch == ISO_TOUCH_ATOMIC_WRITE ? iso_race_signal_tag(address) : traits.type;
        int signal = iso_race_signal_target(iso_facts->pe, tag);
        iso_clock_raise(released, iso_clock_key(actor, ISO_SIGNALLED, signal), write.epoch);
    }
    iso_clock_join(object_of((uintptr_t)address), released);
    pthread_mutex_unlock(&lock);
}

static size_t read_up_to(int pe, uint64_t epoch);

/* What other PEs did before a thread's next access must be in the shadow before that is. */
/* NOLINTNEXTLINE(misc-no-recursion): at most once for each sender */
static void read_predecessors(const struct iso_clock *clock)
{
    for (size_t i = 0; i < clock->count; i++) {
        struct iso_actor actor = iso_clock_actor(clock->entries[i].key);
        if (actor.context == ISO_NO_CONTEXT)
            read_up_to((int)actor.pe, clock->entries[i].epoch);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void take_clock(int pe, const struct iso_note *note)
{
    struct history *history = history_of(pe, note->thread);
    if (note->is_first)
        history->arriving.count = 0;
    iso_clock_append(&history->arriving, note->entries, note->count);
    if (!note->is_last)
        return;
    struct version *version = &history->versions[++history->latest % HISTORY];
    struct iso_clock oldest = version->clock;
    *version = (struct version){note->epoch, history->arriving};
    history->arriving = oldest;
    read_predecessors(&version->clock);
}

static void take_access(int pe, const struct iso_note *note)
{
    struct iso_race_access access = {iso_site_for(note->access.address, note->access.traits),
                                     note->access.traits, note->epoch,
                                     clock_at(history_of(pe, note->thread), note->epoch)};
    const char *start = iso_own((struct iso_place){note->access.offset, note->region});
    for (size_t i = 0; i < note->access.count; i++)
        iso_shadow_access(start + i * note->access.stride, note->access.block, &access, true);
}

static void prefetch_for(const struct iso_note *note)
{
    if (note->kind == ISO_NOTE_ACCESS)
        iso_shadow_prefetch(iso_own((struct iso_place){note->access.offset, note->region}));
}

static void keep_question(int pe, const struct iso_note *note)
{
    target.questions =
        realloc(target.questions, (target.question_count + 1) * sizeof(struct question));
    if (!target.questions)
        iso_fatal("malloc has no memory for the race detector's records");
    target.questions[target.question_count++] = (struct question){pe, *note};
}

/* Returns how many. It stops at some point, even if the sender does not. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static size_t read_up_to(int pe, uint64_t epoch)
{
    size_t count = 0;
    size_t waiting = iso_mail_count(pe);
    if (waiting == 0 || sender_of(pe)->is_being_read)
        return 0;
    struct sender *sender = sender_of(pe);
    sender->is_being_read = true;
    for (const struct iso_note *note;
         count < waiting && (note = iso_mail_peek(pe, 0))->epoch <= epoch; count++) {
        if (count + LOOK_AHEAD < waiting)
            prefetch_for(iso_mail_peek(pe, LOOK_AHEAD));
        if (note->kind == ISO_NOTE_CLOCK)
            take_clock(pe, note);
        else if (note->kind == ISO_NOTE_ACCESS)
            take_access(pe, note);
        else if (note->kind == ISO_NOTE_QUERY)
            keep_question(pe, note);
        else
            release_as(
                object_of(note->kind == ISO_NOTE_MESSAGE ? MESSAGES_OF(pe) : note->sync.object), pe,
                note->thread, note->epoch);
        sender->messages_announced += note->kind == ISO_NOTE_MESSAGE;
        iso_mail_pop(pe);
    }
    sender->is_being_read = false;
    return count;
}

static struct iso_clock *observe(const void *address, size_t width)
{
    iso_shadow_observe(address, width, iso_target_keep_release);
    return object_of((uintptr_t)address);
}

static void answer(const struct question *question)
{
    const struct iso_note *note = &question->note;
    iso_mail_answer(question->sender, note->sync.ticket,
                    note->sync.width == 0
                        ? object_of(note->sync.object)
                        : observe(iso_own((struct iso_place){note->sync.object, note->region}),
                                  note->sync.width));
}

/* A question waits for one more pass, as the releases that its asker has seen may be in rings that
 * this one has left behind. */
static size_t read_all(void)
{
    size_t count = 0;
    for (bool again = target.is_open; again; again = target.question_count > 0) {
        size_t due = target.question_count;
        for (int pe = 0; pe < iso_facts->n_pes; pe++)
            count += read_up_to(pe, UINT64_MAX);
        for (size_t i = 0; i < due; i++)
            answer(&target.questions[i]);
        target.question_count -= due;
        if (due > 0)
            memmove(target.questions, target.questions + due,
                    target.question_count * sizeof *target.questions);
    }
    return count;
}

void iso_target_read_notes(void)
{
    pthread_mutex_lock(&lock);
    read_all();
    pthread_mutex_unlock(&lock);
}

void iso_target_try_notes(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    read_all();
    pthread_mutex_unlock(&lock);
}

void iso_target_release(uint64_t object, const struct iso_clock *clock)
{
    pthread_mutex_lock(&lock);
    iso_clock_join(object_of(object), clock);
    pthread_mutex_unlock(&lock);
}

bool iso_target_acquire(uint64_t object, struct iso_clock *clock)
{
    pthread_mutex_lock(&lock);
    read_all();
    bool has_changed = iso_clock_join(clock, object_of(object));
    if (has_changed)
        read_all(); /* what it has learnt of may have come since the first pass began */
    pthread_mutex_unlock(&lock);
    return has_changed;
}

bool iso_target_acquire_word(const void *address, size_t width, struct iso_clock *clock)
{
    pthread_mutex_lock(&lock);
    read_all();
    observe(address, width);
    bool has_changed = iso_target_acquire((uintptr_t)address, clock);
    pthread_mutex_unlock(&lock);
    return has_changed;
}

static bool take_announcement(int pe)
{
    pthread_mutex_lock(&lock);
    struct sender *sender = sender_of(pe);
    if (sender->messages_handled == sender->messages_announced)
        read_all();
    bool is_there = sender->messages_handled < sender->messages_announced;
    sender->messages_handled += is_there;
    pthread_mutex_unlock(&lock);
    return is_there;
}

/* A message can overtake its note. */
bool iso_target_acquire_message(int sender, struct iso_clock *clock)
{
    for (struct iso_backoff backoff = {0}; !take_announcement(sender); iso_backoff_step(&backoff))
        iso_wait_poll();
    return iso_target_acquire(MESSAGES_OF(sender), clock);
}

static void *run(void *unused)
{
    iso_race_enter();
    iso_thread_favour_waking();
    for (uint64_t active_at = iso_now();;) {
        uint32_t rings = __atomic_load_n(iso_mail_bell(), __ATOMIC_ACQUIRE);
        if (__atomic_load_n(&target.must_stop, __ATOMIC_RELAXED))
            return unused;
        pthread_mutex_lock(&lock);
        if (read_all() > 0)
            active_at = iso_now();
        pthread_mutex_unlock(&lock);
        uint64_t nap = iso_min(iso_max((iso_now() - active_at) / 8, SHORTEST_NAP), LONGEST_NAP);
        iso_futex_wait(iso_mail_bell(), rings, iso_facts->networked ? nap : 25 * LONGEST_NAP);
    }
}

iso_status iso_target_open(void)
{
    if (!target.senders)
        target.senders =
            (struct sender **)calloc((size_t)iso_facts->n_pes, sizeof(struct sender *));
    return target.senders ? iso_mail_open()
                          : iso_fail("malloc has no memory for the race detector");
}

iso_status iso_target_start(void)
{
    pthread_mutex_lock(&lock);
    target.must_stop = false;
    target.is_open = iso_thread_start("race", run, NULL, &target.thread) == ISO_OK;
    pthread_mutex_unlock(&lock);
    return target.is_open ? ISO_OK : ISO_FAILED;
}

void iso_target_close(void)
{
    if (target.is_open) {
        __atomic_store_n(&target.must_stop, true, __ATOMIC_RELAXED);
        __atomic_fetch_add(iso_mail_bell(), 1, __ATOMIC_RELEASE);
        iso_futex_wake(iso_mail_bell());
        iso_thread_join(target.thread);
    }
    pthread_mutex_lock(&lock);
    target.is_open = false;
    iso_mail_close();
    pthread_mutex_unlock(&lock);
}
