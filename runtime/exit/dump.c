#include "runtime/exit/dump.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.h"
#include "base/routine.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/wait_report.h"
#include "runtime/exit/crash.h"
#include "runtime/exit/hang.h"
#include "runtime/exit/monitor.h"
#include "runtime/exit/signals.h"
#include "runtime/exit/states.h"

#define RADIX 32
#define LAST_ROUND UINT32_MAX /* SIGTERM's; SIGUSR1's are odd too, and surveys even */

/* Deadlines are counted in steps from the start of a round. Those of the last round are short,
 * since mpirun sends SIGKILL a second after SIGTERM. */
#define STEP (500 * ISO_MS)
#define LAST_STEP (100 * ISO_MS)
#define STEPS_FOR_NODE 3
#define TIME_TO_LIVE (850 * ISO_MS)

/* In every PE's arena. The words are numbers of rounds. */
struct words {
    uint32_t answered;
    struct iso_pe_state state;

    /* Only a leader's are used. */
    uint32_t asked;
    uint32_t claimed; /* by the PE that groups the node's states */
    uint32_t done;
    uint32_t asked_remotely;
    uint32_t done_remotely;
    uint32_t offered[RADIX];
    struct iso_pe_groups groups;
};

#define WORD(name) iso_place_plus(dump.words, offsetof(struct words, name))

static struct {
    struct iso_place words;
    uint32_t wanted;   /* the round that a signal to this PE asked for */
    uint32_t surveyed; /* the round that its monitor has asked for */
    uint32_t shown;    /* the latest round that it took part in and that was no survey */
    uint64_t deadline; /* for the process to end, once it has had SIGTERM */
    uint32_t printed;  /* this PE's part of the last round, by the monitor or a handler */
    uint32_t draft_count;
    struct iso_text drafts[2];   /* for a handler to print if the time runs out */
    struct iso_context *context; /* its own, so that the program's are left as they were */
} dump;

/* Nodes are numbered in the order of their leaders. */
struct tree {
    int node;
    int depth;  /* of this node */
    int height; /* the greatest depth */
    int parent; /* a leader, or -1 */
    int children[RADIX];
    int child_count;
};

struct round {
    uint32_t number;
    uint64_t began;
    uint64_t step;
    struct tree tree; /* empty but on a leader */
};

static bool is_survey(uint32_t round)
{
    return round % 2 == 0;
}

static struct words *words_of(int pe)
{
    return (struct words *)iso_mapped(pe, dump.words);
}

static struct words *node_words(void)
{
    return words_of(iso_node_of(iso_facts->pe));
}

static bool is_neighbour(int pe)
{
    return iso_node_of(pe) == iso_node_of(iso_facts->pe);
}

/* Returns whether this call raised it. */
static bool raise_to(uint32_t *word, uint32_t round)
{
    for (uint32_t seen = iso_flag(word); seen < round;)
        if (__atomic_compare_exchange_n(word, &seen, round, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            return true;
    return false;
}

/* Once an error has been reported, the launcher's SIGTERM is only its consequence. */
static bool has_failed(void)
{
    uint32_t reporter = iso_flag(&iso_ending_words_of(iso_node_of(iso_facts->pe))->reporter);
    return (reporter != 0 && reporter != ISO_REPORTER_DUMP) ||
           iso_flag(&iso_ending_words_of(iso_facts->pe)->exit_status);
}

static bool must_give_way(void)
{
    return has_failed() || iso_flag(&iso_monitor.stop) || iso_flag(&iso_monitor.has_message) ||
           iso_crash_is_under_way();
}

/* Returns whether the word reached the round in time. */
static bool await(const struct round *round, uint32_t *word, int steps)
{
    uint64_t deadline = round->began + (uint64_t)steps * round->step;
    for (uint32_t seen; (seen = iso_flag(word)) < round->number; iso_monitor_heartbeat()) {
        if (iso_now() > deadline || must_give_way())
            return false;
        iso_futex_wait(word, seen, 5 * ISO_MS); /* the network wakes nobody */
    }
    return true;
}

static int parent_of(int node)
{
    return (node - 1) / RADIX;
}

static int depth_of(int node)
{
    int depth = 0;
    for (; node > 0; node = parent_of(node))
        depth++;
    return depth;
}

static struct tree find_tree(void)
{
    struct tree tree = {.parent = -1};
    for (int pe = 0; pe < iso_facts->pe; pe++)
        tree.node += iso_node_of(pe) == pe;
    int node = 0;
    for (int pe = 0; pe < iso_facts->n_pes; pe++) {
        if (iso_node_of(pe) != pe)
            continue;
        if (tree.node > 0 && node == parent_of(tree.node))
            tree.parent = pe;
        if (node > 0 && parent_of(node) == tree.node)
            tree.children[tree.child_count++] = pe;
        node++;
    }
    tree.depth = depth_of(tree.node);
    tree.height = depth_of(node - 1);
    return tree;
}

static struct iso_context *context(void)
{
    if (!dump.context)
        dump.context = iso_context_find(
            iso_context_create(SHMEM_TEAM_INVALID, &iso_default_context()->members, 0));
    return dump.context ? dump.context : iso_default_context();
}

/* It does not wait for an answer. */
static void tell(int pe, struct iso_place word, const struct round *round)
{
    struct iso_atomic set = {ISO_ATOMIC_SET, sizeof round->number, round->number, 0};
    iso_atomic(context(), pe, word, &set, NULL, ISO_RMA_UNTRACKED);
}

static void tell_children(const struct round *round, struct iso_place word)
{
    for (int i = 0; i < round->tree.child_count; i++)
        tell(round->tree.children[i], word, round);
}

/* For a moment, calls that are inlined go to the library, and tests say what they are for. That is
 * how a loop of either comes to light without costing anything the rest of the time. */
static void begin_sampling(void)
{
    iso_monitor.config.suspend_inlining(true);
    iso_wait_report_begin_sampling();
}

static void answer(const struct round *round)
{
    struct words *own = words_of(iso_facts->pe);
    uint32_t never = 0;
    iso_monitor_wait_for(&never, round->step / 4);
    iso_states_take(&own->state);
    iso_monitor.config.suspend_inlining(false);
    if (round->number == LAST_ROUND)
        iso_monitor.config.note_termination();
    raise_to(&own->answered, round->number);
    iso_futex_wake(&own->answered);
}

static const struct iso_pe_state silent = {.call.activity = ISO_PE_SILENT};

static void gather_node(const struct round *round, struct iso_pe_groups *groups)
{
    *groups = (struct iso_pe_groups){0};
    for (int pe = 0; pe < iso_facts->n_pes; pe++) {
        if (!is_neighbour(pe))
            continue;
        bool answered = await(round, &words_of(pe)->answered, STEPS_FOR_NODE);
        iso_groups_add(groups, pe, answered ? &words_of(pe)->state : &silent);
    }
}

/* The PEs of a node that has not answered. Those below it in the tree speak for themselves. */
static void add_silent_node(struct iso_pe_groups *groups, int leader)
{
    for (int pe = leader; pe < iso_facts->n_pes; pe++)
        if (iso_node_of(pe) == leader)
            iso_groups_add(groups, pe, &silent);
}

static void gather_children(const struct round *round, struct iso_pe_groups *groups)
{
    const struct tree *tree = &round->tree;
    struct iso_pe_groups theirs;
    for (int i = 0; i < tree->child_count; i++) {
        if (await(round, &node_words()->offered[i], STEPS_FOR_NODE + tree->height - tree->depth)) {
            iso_get(context(), tree->children[i], &theirs, WORD(groups), sizeof theirs, 0);
            iso_groups_merge(groups, &theirs);
        } else {
            add_silent_node(groups, tree->children[i]);
        }
    }
}

/* Returns whether the parent has seen to them. */
static bool offer(const struct round *round)
{
    const struct tree *tree = &round->tree;
    size_t slot = (size_t)(tree->node - 1) % RADIX;
    tell(tree->parent, iso_place_plus(WORD(offered), slot * sizeof(uint32_t)), round);
    return await(round, &node_words()->done_remotely,
                 STEPS_FOR_NODE + tree->height + 1 + tree->depth);
}

static bool may_print(void)
{
    return !has_failed();
}

static bool may_print_last(void)
{
    return may_print() && !__atomic_exchange_n(&dump.printed, 1, __ATOMIC_ACQ_REL);
}

/* A handler may be printing the one before. */
static void write_draft(const struct iso_pe_groups *groups)
{
    uint32_t count = iso_flag(&dump.draft_count);
    ISO_ASSERT(count < ISO_COUNT(dump.drafts));
    iso_states_draft(&dump.drafts[count], "SIGTERM", groups);
    __atomic_store_n(&dump.draft_count, count + 1, __ATOMIC_RELEASE);
}

static bool have_all_answered(const struct iso_pe_groups *groups)
{
    for (int i = 0; i < groups->count; i++)
        if (groups->groups[i].state.call.activity == ISO_PE_SILENT)
            return false;
    return true;
}

static void conclude(const struct round *round, const struct iso_pe_groups *groups)
{
    if (is_survey(round->number)) {
        if (iso_facts->pe == 0)
            iso_hang_judge(groups);
    } else if (round->number != LAST_ROUND) {
        iso_states_print("SIGUSR1", groups, may_print);
    } else {
        write_draft(groups);
        iso_states_print("SIGTERM", groups, may_print_last);
        iso_monitor.config.conclude_termination(round->began + (STEPS_FOR_NODE + 2) * LAST_STEP,
                                                have_all_answered(groups));
    }
}

/* Does the leader's part of a round, or as much as a stand-in can. */
static void collect(const struct round *round)
{
    struct words *node = node_words();
    struct iso_pe_groups *groups = &words_of(iso_facts->pe)->groups;
    bool is_last = round->number == LAST_ROUND;
    if (is_last) /* the peers that are about to be lost are no news */
        __sync_bool_compare_and_swap(&iso_ending_words_of(iso_node_of(iso_facts->pe))->reporter, 0,
                                     ISO_REPORTER_DUMP);
    gather_node(round, groups);
    if (is_last && round->tree.child_count > 0) /* a child may die while its groups are fetched */
        write_draft(groups);
    gather_children(round, groups);
    bool is_taken = round->tree.node > 0 && offer(round);

    /* Looking up lines may take longer than the children wait, so they are told first. But in the
     * last round they would then end, and the launcher might end this PE too. */
    if (!is_last)
        tell_children(round, WORD(done_remotely));
    if (!is_taken && !must_give_way())
        conclude(round, groups);
    if (is_last)
        tell_children(round, WORD(done_remotely));
    raise_to(&node->done, round->number);
    iso_futex_wake(&node->done);
}

static void take_part(uint32_t number)
{
    struct words *node = node_words();
    struct round round = {number, iso_now(), number == LAST_ROUND ? LAST_STEP : STEP};
    if (!is_survey(number)) { /* which must not slow a PE that computes */
        dump.shown = number;
        begin_sampling();
    }
    bool collects = iso_node_of(iso_facts->pe) == iso_facts->pe && raise_to(&node->claimed, number);
    if (collects) {
        round.tree = find_tree();
        if (round.tree.node > 0)
            tell(round.tree.parent, WORD(asked_remotely), &round);
        tell_children(&round, WORD(asked_remotely));
    }
    answer(&round);
    if (collects ||
        (!await(&round, &node->claimed, STEPS_FOR_NODE) && raise_to(&node->claimed, number)))
        collect(&round);
}

static void await_last_round(void)
{
    uint64_t deadline = __atomic_load_n(&dump.deadline, __ATOMIC_ACQUIRE);
    uint32_t *done = &node_words()->done;
    for (uint32_t seen;
         (seen = iso_flag(done)) != LAST_ROUND && iso_now() < deadline && !must_give_way();)
        iso_futex_wait(done, seen, 10 * ISO_MS);
}

/* Says what the monitors have not had time to. */
static _Noreturn void terminate(void)
{
    bool is_unsaid = iso_flag(&node_words()->done) != LAST_ROUND;
    uint32_t drafts = iso_flag(&dump.draft_count);
    if (is_unsaid && drafts > 0) {
        if (may_print_last())
            iso_text_print(&dump.drafts[drafts - 1]);
    } else if (is_unsaid && !has_failed()) {
        if (iso_flag(&words_of(iso_facts->pe)->answered) != LAST_ROUND && may_print_last())
            iso_say("ended by SIGTERM before it could tell its state");
        iso_nap(LAST_STEP); /* for a draft, as a launcher may end the other PEs when one has gone */
    }
    iso_signals_die(SIGTERM);
}

void iso_dump_poll(void)
{
    struct words *node = node_words();
    uint32_t requests[] = {iso_flag(&dump.wanted), iso_flag(&node->asked_remotely), dump.surveyed};
    uint32_t answered = iso_flag(&words_of(iso_facts->pe)->answered);
    uint32_t asked = 0;
    for (size_t i = 0; i < ISO_COUNT(requests); i++) {
        bool was_overtaken = /* by a survey, which shows nothing */
            !is_survey(requests[i]) && requests[i] > dump.shown && requests[i] < answered;
        asked = (uint32_t)iso_max(asked, was_overtaken ? answered + 1 : requests[i]);
    }
    if (raise_to(&node->asked, asked))
        for (int pe = 0; pe < iso_facts->n_pes; pe++)
            if (is_neighbour(pe))
                iso_monitor_ring(pe);
    asked = iso_flag(&node->asked);
    if (asked > answered && !must_give_way())
        take_part(asked);
    if (__atomic_load_n(&dump.deadline, __ATOMIC_ACQUIRE) && !iso_crash_is_under_way() &&
        (asked == LAST_ROUND || iso_flag(&iso_monitor.stop))) {
        await_last_round();
        terminate();
    }
}

void iso_dump_open(void)
{
    dump.words = iso_arena_reserve(sizeof(struct words));
    dump.wanted = dump.surveyed = dump.shown = dump.draft_count = dump.printed = 0;
    dump.context = NULL;
}

/* Signals that reach other PEs during a round belong to it. */
void iso_dump_request(void)
{
    uint32_t done = iso_flag(&node_words()->done);
    if (done < LAST_ROUND - 3)
        raise_to(&dump.wanted, (done + 1) | 1);
    iso_monitor_ring(iso_facts->pe);
}

void iso_dump_survey(void)
{
    uint32_t asked = iso_flag(&node_words()->asked);
    if (asked < LAST_ROUND - 3)
        dump.surveyed = (asked | 1) + 1;
    iso_monitor_ring(iso_facts->pe);
}

/* By bare system calls, since older C libraries allocate for a timer. */
static bool repeat_signal_after(uint64_t duration)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGTERM};
    struct itimerspec when = {.it_value = iso_timespec(duration)};
    int timer;
    return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0 &&
           syscall(SYS_timer_settime, timer, 0, &when, NULL) == 0;
}

void iso_dump_terminate(bool must_stop)
{
    if (has_failed() || iso_flag(&node_words()->done) == LAST_ROUND)
        iso_signals_die(SIGTERM);
    uint64_t now = iso_now();
    uint64_t deadline = 0;
    iso_comm_expect_silence();
    begin_sampling();
    raise_to(&dump.wanted, LAST_ROUND);
    if (__atomic_compare_exchange_n(&dump.deadline, &deadline, now + TIME_TO_LIVE, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        iso_monitor_ring(iso_facts->pe);
        must_stop |= !repeat_signal_after(TIME_TO_LIVE);
    } else {
        must_stop |= now >= deadline;
    }
    if (must_stop) {
        await_last_round();
        terminate();
    }
}
