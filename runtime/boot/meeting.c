/* The first step of a job, in which the PEs learn each other's nodes. A node's first PE, its
 * leader, reads its neighbours' data after one fence, and the other leaders' after the next. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "runtime/boot/boot.h"
#include "runtime/boot/client.h"
#include "runtime/boot/node_steps.h"

/* What one PE or one node publishes. Every version must keep this form. */
struct message {
    uint64_t count;
    struct member {
        int32_t pe;
        uint32_t tag;
    } members[]; /* and then the data */
};

static const struct iso_group *const group = &iso_boot.group;

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        iso_fatal("malloc has no memory for a table of %d PEs", group->size);
    return memory;
}

static size_t data_offset(size_t count)
{
    return sizeof(struct message) + count * sizeof(struct member);
}

static struct message *compose(const int *pes, size_t count, const struct iso_boot_pe *table,
                               const void *data, size_t bytes)
{
    struct message *message = allocate(1, data_offset(count) + bytes);
    message->count = count;
    for (size_t i = 0; i < count; i++)
        message->members[i] = (struct member){pes[i], table[pes[i]].tag};
    memcpy((char *)message + data_offset(count), data, bytes);
    return message;
}

/* Folds in what the PE has published, whose members are on the node of that leader. */
static void absorb(const struct iso_meeting *meeting, struct iso_boot_pe *table, int pe,
                   const char *key, int leader)
{
    size_t bytes;
    struct message *message = iso_boot_look_up(pe, key, &bytes);
    if (bytes < sizeof *message || message->count > (size_t)group->size ||
        bytes < data_offset(message->count))
        iso_boot_refuse_version(pe);
    for (size_t i = 0; i < message->count; i++) {
        struct member member = message->members[i];
        if (member.pe < 0 || member.pe >= group->size)
            iso_boot_refuse_version(pe);
        table[member.pe] = (struct iso_boot_pe){leader, member.tag};
    }
    size_t offset = data_offset(message->count);
    meeting->fold(meeting->result, pe, (char *)message + offset, bytes - offset);
    free(message);
}

static void fold_node(const struct iso_meeting *meeting, struct iso_boot_pe *table)
{
    memset(meeting->result, 0, meeting->bytes);
    meeting->fold(meeting->result, group->pe, meeting->mine, meeting->bytes);
    for (int rank = 1; rank < group->local_size; rank++)
        absorb(meeting, table, iso_boot.local_pes[rank], "hello", group->pe);
}

/* The lowest PE that no node has claimed so far is the leader of another. */
static void fold_job(const struct iso_meeting *meeting, struct iso_boot_pe *table)
{
    void *own = memcpy(allocate(1, meeting->bytes), meeting->result, meeting->bytes);
    memset(meeting->result, 0, meeting->bytes);
    for (int pe = 0; pe < group->size; pe++) {
        if (pe == group->pe)
            meeting->fold(meeting->result, pe, own, meeting->bytes);
        else if (table[pe].leader < 0)
            absorb(meeting, table, pe, "node", pe);
    }
    free(own);
}

static void list_leaders(const struct iso_boot_pe *table)
{
    for (int pe = 0; pe < group->size; pe++)
        iso_boot.nodes += table[pe].leader == pe;
    iso_boot.leaders = allocate((size_t)iso_boot.nodes, sizeof *iso_boot.leaders);
    for (int pe = 0, node = 0; pe < group->size; pe++)
        if (table[pe].leader == pe)
            iso_boot.leaders[node++] = pe;
}

struct iso_boot_pe *iso_boot_meet(const struct iso_meeting *meeting)
{
    bool leads = group->local_rank == 0;
    bool spans_nodes = group->local_size < group->size;
    size_t neighbours = (size_t)group->local_size;
    struct iso_boot_pe *table = allocate((size_t)group->size, sizeof *table);
    for (int pe = 0; pe < group->size; pe++)
        table[pe].leader = -1;
    table[group->pe] = (struct iso_boot_pe){iso_boot.local_pes[0], meeting->tag};

    iso_node_steps_offer();
    if (!leads) {
        struct message *hello = compose(&group->pe, 1, table, meeting->mine, meeting->bytes);
        iso_boot_publish_on_node("hello", hello, data_offset(1) + meeting->bytes);
        free(hello);
    }
    iso_boot_fence();

    iso_node_steps_attach();
    if (leads)
        fold_node(meeting, table);
    if (leads && spans_nodes) {
        struct message *summary =
            compose(iso_boot.local_pes, neighbours, table, meeting->result, meeting->bytes);
        iso_boot_publish("node", summary, data_offset(neighbours) + meeting->bytes);
        free(summary);
    }
    iso_boot_fence();

    iso_node_steps_confirm();
    if (leads && spans_nodes)
        fold_job(meeting, table);
    iso_boot_node_broadcast(0, table, (size_t)group->size * sizeof *table);
    list_leaders(table);
    return table;
}
