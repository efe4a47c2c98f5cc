#include "runtime/exit/states.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "base/routine.h"
#include "runtime/comm/lock.h"
#include "runtime/comm/network.h"
#include "runtime/comm/origins.h"
#include "runtime/comm/wait_report.h"
#include "runtime/exit/monitor.h"

#define MOST_PES_TO_ASK 1024 /* who holds a lock, at a round trip each */

static struct {
    pthread_mutex_t lock; /* keeps the thread's variables alive while they are read */
    pthread_once_t once;
    pthread_key_t key;
    bool has_key;
    const unsigned *routine; /* NULL once the thread has gone */
    const void *const *caller;
} followed = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_ONCE_INIT};

static void forget_thread(void *routine)
{
    pthread_mutex_lock(&followed.lock);
    if (followed.routine == routine)
        followed.routine = NULL;
    pthread_mutex_unlock(&followed.lock);
}

static void create_key(void)
{
    followed.has_key = pthread_key_create(&followed.key, forget_thread) == 0;
}

void iso_states_follow_this_thread(void)
{
    pthread_once(&followed.once, create_key);
    pthread_mutex_lock(&followed.lock);
    bool will_hear = followed.has_key && pthread_setspecific(followed.key, &iso_routine) == 0;
    followed.routine = will_hear ? &iso_routine : NULL;
    followed.caller = &iso_caller;
    pthread_mutex_unlock(&followed.lock);
}

/* The thread writes these with plain stores, which cost it least. A thread that is calling several
 * routines in turn may be seen with one's name and another's line. */
__attribute__((no_sanitize("thread"))) static void take_last_call(struct iso_pe_state *state)
{
    const void *caller = NULL;
    pthread_mutex_lock(&followed.lock);
    if (followed.routine) {
        state->call.routine = *(const volatile unsigned *)followed.routine;
        caller = *(const void *const volatile *)followed.caller;
    }
    pthread_mutex_unlock(&followed.lock);
    state->call.callers.frames[0] = iso_address_export(caller);
}

/* A global's address differs between PEs, so it gives way to its name, or else its offset. */
static void take_awaited(struct iso_pe_state *state, const struct iso_wait_details *details)
{
    char address[32];
    snprintf(address, sizeof address, "at %p", details->object);
    const char *at = details->object ? strstr(details->text, address) : NULL;
    struct iso_text text = {0};
    struct iso_origin origin = iso_origin_of(at ? details->object : NULL);
    struct iso_place place;
    if (at && iso_locate(details->object, 1, &place) && place.region >= ISO_REGION_GLOBALS) {
        char name[64];
        size_t offset = 0;
        iso_text_add(&text, "%.*s", (int)(at - details->text), details->text);
        if (!iso_variable_find(details->object, name, sizeof name, &offset))
            iso_text_add(&text, "at offset %zu of the globals", place.offset);
        else
            iso_text_add(&text, offset ? "%s+%zu" : "%s", name, offset);
        iso_text_add(&text, "%s", at + strlen(address));
    } else if (origin.start) {
        size_t length = (size_t)(at - details->text) + strlen(address);
        iso_text_add(&text, "%.*s (byte %zu of a %zu-byte block)%s", (int)length, details->text,
                     (size_t)((const char *)details->object - origin.start), origin.size,
                     details->text + length);
        state->allocated_by = iso_address_export(origin.caller);
    } else {
        iso_text_add(&text, "%s", details->text);
    }
    memcpy(state->awaited, text.chars, sizeof state->awaited - 1);
}

static void take_outstanding(struct iso_pe_state *state)
{
    struct iso_comm_backlog backlog = iso_comm_backlog();
    struct iso_text text = {0};
    if (backlog.messages == 0)
        iso_text_add(&text, "nothing is outstanding");
    else
        iso_text_add(&text, "%zu message%s outstanding to the node of PE %d", backlog.messages,
                     backlog.messages == 1 ? " is" : "s are", iso_node_of(backlog.busiest_pe));
    if (backlog.peers > 1)
        iso_text_add(&text, " and to others");
    memcpy(state->outstanding, text.chars, sizeof state->outstanding - 1);
}

void iso_states_take(struct iso_pe_state *state)
{
    *state = (struct iso_pe_state){.call.program = iso_facts->pes[iso_facts->pe].program};
    struct iso_wait_details details;
    bool polls = iso_wait_report_end_sampling(&details);
    bool waits = iso_wait_report_is_blocked(&details);
    if (iso_flag(&iso_monitor.departing)) {
        state->call.activity = ISO_PE_DEPARTED;
    } else if (waits || polls) {
        details.text[sizeof details.text - 1] = '\0';
        state->call.activity = waits ? ISO_PE_WAITS : ISO_PE_POLLS;
        state->call.routine = details.routine;
        state->call.callers = details.callers;
        state->is_hung =
            waits && iso_wait_report_hung_for(iso_facts->pe) >= iso_monitor.config.hang_time;
        state->lock_width = details.lock_width;
        state->lock = details.lock;
        take_awaited(state, &details);
    } else {
        take_last_call(state);
    }
    take_outstanding(state);
    state->counters = iso_comm_counters();
}

/* None if they mean nothing here. */
static struct iso_callers callers_of(const struct iso_pe_group *group)
{
    const struct iso_pe_call *call = &group->state.call;
    bool is_mine = call->program == iso_facts->pes[iso_facts->pe].program;
    return is_mine && call->routine ? iso_callers_import(&call->callers) : (struct iso_callers){0};
}

static void add_heading(struct iso_text *text, const char *cause,
                        const struct iso_pe_groups *groups)
{
    int pes = 0;
    for (int i = 0; i < groups->count; i++)
        pes += groups->groups[i].pes.size;
    text->length = 0;
    iso_text_add(text, "isoheap: %s: the state of ", cause);
    if (pes < iso_facts->n_pes)
        iso_text_add(text, "%d of ", pes);
    iso_text_add(text, "the job's %d PE%s", iso_facts->n_pes, iso_facts->n_pes == 1 ? "" : "s");
}

/* `holder` is the PE that holds the lock that they wait for, or -1. */
static void add_group(struct iso_text *text, const struct iso_pe_group *group, int holder)
{
    static const char *const verbs[ISO_PE_ACTIVITIES][2] = {
        [ISO_PE_RUNS] = {"last called", "last called"},
        [ISO_PE_WAITS] = {"waits in", "wait in"},
        [ISO_PE_POLLS] = {"polls with", "poll with"},
        [ISO_PE_DEPARTED] = {"has left without shmem_finalize", "have left without shmem_finalize"},
        [ISO_PE_SILENT] = {"did not answer: it is dead, stopped or out of reach",
                           "did not answer: they are dead, stopped or out of reach"},
        [ISO_PE_UNLISTED] = {"is in another state", "are in other states"},
    };
    const struct iso_pe_state *state = &group->state;
    iso_text_add(text, "\n    ");
    iso_text_add_pes(text, &group->pes);
    iso_text_add(text, " %s", verbs[state->call.activity][group->pes.size > 1]);
    if (state->call.activity <= ISO_PE_POLLS)
        iso_text_add(text, " %s", iso_routine_name(state->call.routine));
    if (group->is_mixed)
        iso_text_add(text, ", with details that differ; PE %d, for one:", group->pes.ranges->first);
    if (state->awaited[0])
        iso_text_add(text, " %s", state->awaited);
    if (holder >= 0)
        iso_text_add(text, ", held by PE %d", holder);
    if (state->outstanding[0])
        iso_text_add(text, "%s %s", group->is_mixed && !state->awaited[0] ? "" : ";",
                     state->outstanding);
}

/* Summed over the job, and only those that are not zero. */
static void add_counters(struct iso_text *text, const struct iso_pe_groups *groups)
{
    struct iso_counters sum = {0};
    for (int i = 0; i < groups->count; i++)
        iso_counters_add(&sum, &groups->groups[i].state.counters);
    const char *lead = "\n    batches that left:";
    for (int i = 0; i < ISO_COUNTERS; i++) {
        lead = i == ISO_REASONS ? "\n    network:" : lead;
        if (sum.of[i] > 0) {
            iso_text_add(text, "%s %s %" PRIu64, lead, iso_counter_names[i], sum.of[i]);
            lead = ",";
        }
    }
}

void iso_states_draft(struct iso_text *text, const char *cause, const struct iso_pe_groups *groups)
{
    add_heading(text, cause, groups);
    for (int i = 0; i < groups->count; i++) {
        struct iso_callers callers = callers_of(&groups->groups[i]);
        add_group(text, &groups->groups[i], -1);
        iso_text_outline_called_from(text, &callers, 8);
    }
}

/* The holder is found by asking each PE, which would wait for one that is out of reach. */
static bool can_ask_every_pe(const struct iso_pe_groups *groups)
{
    int answers = 0;
    for (int i = 0; i < groups->count; i++)
        if (groups->groups[i].state.call.activity != ISO_PE_SILENT)
            answers += groups->groups[i].pes.size;
    return !iso_facts->networked || (answers == iso_facts->n_pes && answers <= MOST_PES_TO_ASK);
}

static void describe_group(struct iso_text *text, const struct iso_pe_groups *groups, int index)
{
    const struct iso_pe_state *state = &groups->groups[index].state;
    struct iso_callers callers = callers_of(&groups->groups[index]);
    struct iso_place lock = state->lock;
    bool can_ask = state->lock_width && callers.frames[0] && lock.region < ISO_REGION_COUNT &&
                   iso_fits(lock.offset, state->lock_width, iso_facts->regions[lock.region].size) &&
                   can_ask_every_pe(groups);
    text->length = 0;
    add_group(text, &groups->groups[index],
              can_ask ? iso_lock_holder(lock, state->lock_width) : -1);
    iso_text_add_called_from(text, &callers, 8);
    const void *allocator = callers.frames[0] ? iso_address_import(state->allocated_by) : NULL;
    if (allocator) {
        iso_text_add(text, "\n        the block was allocated from ");
        iso_text_add_callers(text, &(struct iso_callers){{allocator}}, 32);
    }
}

/* Prints the text first if there is no room in it. What is added begins with a new line. */
static void append(struct iso_text *text, const struct iso_text *more)
{
    bool fits = text->length + more->length < sizeof text->chars;
    if (!fits) {
        iso_text_print(text);
        text->length = 0;
    }
    iso_text_add(text, "%.*s", (int)more->length - !fits, more->chars + !fits);
}

void iso_states_print(const char *cause, const struct iso_pe_groups *groups,
                      bool (*may_print)(void))
{
    static struct iso_text parts[ISO_GROUP_LIMIT];
    for (int i = 0; i < groups->count; i++)
        describe_group(&parts[i], groups, i);
    if (!may_print())
        return;
    struct iso_text text;
    struct iso_text counters = {0};
    add_heading(&text, cause, groups);
    for (int i = 0; i < groups->count; i++)
        append(&text, &parts[i]);
    add_counters(&counters, groups);
    append(&text, &counters);
    iso_text_print(&text);
}
