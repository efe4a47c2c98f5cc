/* The first step of a job, in which the PEs learn each other's nodes. A node's first PE, its
 * leader, reads its neighbours' data after one fence, and the other leaders' after the next. */
#include <stdlib.h>
#include <string.h>

#include "runtime/boot/steps.h"

/* What one PE or one node publishes. Every version must keep this form. */
struct message {
    uint64_t count;
    struct member {
        int32_t pe;
        uint32_t tag;
    } members[]; /* and then the data */
};

static size_t data_offset(size_t count)
{
    return sizeof(struct message) + count * sizeof(struct member);
}

static struct message *compose(const int *pes, size_t count, const struct iso_boot_pe *table,
                               const void *data, size_t bytes)
{
    struct message *message = iso_boot_allocate(1, data_offset(count) + bytes);
    message->count = count;
    for (size_t i = 0; i < count; i++)
        message->members[i] = (struct member){pes[i], table[pes[i]].tag};
    memcpy((char *)message + data_offset(count), data, bytes);
    return message;
}

/* Folds in what the PE has published, whose members are on the node of that leader. */
static void absorb(struct iso_boot *boot, const struct iso_meeting *meeting,
                   struct iso_boot_pe *table, int pe, const char *key, int leader)
{
    size_t bytes;
    struct message *message = iso_boot_look_up(boot, pe, key, &bytes);
    if (bytes < sizeof *message || message->count > (size_t)boot->group.size ||
        bytes < data_offset(message->count))
        iso_boot_refuse_version(pe);
    for (size_t i = 0; i < message->count; i++) {
        struct member member = message->members[i];
        if (member.pe < 0 || member.pe >= boot->group.size)
            iso_boot_refuse_version(pe);
        table[member.pe] = (struct iso_boot_pe){leader, member.tag};
    }
    size_t offset = data_offset(message->count);
    meeting->fold(meeting->result, pe, (char *)message + offset, bytes - offset);
    free(message);
}

static void fold_node(struct iso_boot *boot, const struct iso_meeting *meeting,
                      struct iso_boot_pe *table)
{
    memset(meeting->result, 0, meeting->bytes);
    meeting->fold(meeting->result, boot->group.pe, meeting->mine, meeting->bytes);
    for (int rank = 1; rank < boot->group.local_size; rank++)
        absorb(boot, meeting, table, boot->local_pes[rank], "hello", boot->group.pe);
}

/* The lowest PE that no node has claimed so far is the leader of another. */
static void fold_job(struct iso_boot *boot, const struct iso_meeting *meeting,
                     struct iso_boot_pe *table)
{
    void *own = memcpy(iso_boot_allocate(1, meeting->bytes), meeting->result, meeting->bytes);
    memset(meeting->result, 0, meeting->bytes);
    for (int pe = 0; pe < boot->group.size; pe++) {
        if (pe == boot->group.pe)
            meeting->fold(meeting->result, pe, own, meeting->bytes);
        else if (table[pe].leader < 0)
            absorb(boot, meeting, table, pe, "node", pe);
    }
    free(own);
}

static void list_leaders(struct iso_boot *boot, const struct iso_boot_pe *table)
{
    for (int pe = 0; pe < boot->group.size; pe++)
        boot->nodes += table[pe].leader == pe;
    boot->leaders = iso_boot_allocate((size_t)boot->nodes, sizeof *boot->leaders);
    for (int pe = 0, node = 0; pe < boot->group.size; pe++) {
        if (pe == boot->local_pes[0])
            boot->own_node = node;
        if (table[pe].leader == pe)
            boot->leaders[node++] = pe;
    }
}

struct iso_boot_pe *iso_boot_meet(struct iso_boot *boot, const struct iso_meeting *meeting)
{
    bool leads = boot->group.local_rank == 0;
    bool spans_nodes = boot->group.local_size < boot->group.size;
    size_t neighbours = (size_t)boot->group.local_size;
    struct iso_boot_pe *table = iso_boot_allocate((size_t)boot->group.size, sizeof *table);
    for (int pe = 0; pe < boot->group.size; pe++)
        table[pe].leader = -1;
    table[boot->group.pe] = (struct iso_boot_pe){boot->local_pes[0], meeting->tag};

    iso_node_steps_offer(boot);
    if (!leads) {
        struct message *hello = compose(&boot->group.pe, 1, table, meeting->mine, meeting->bytes);
        boot->launcher->publish(boot, ISO_SCOPE_NODE, "hello", hello,
                                data_offset(1) + meeting->bytes);
        free(hello);
    }
    iso_boot_fence(boot);

    iso_node_steps_attach(boot);
    if (leads)
        fold_node(boot, meeting, table);
    if (leads && spans_nodes) {
        struct message *summary =
            compose(boot->local_pes, neighbours, table, meeting->result, meeting->bytes);
        iso_boot_publish(boot, "node", summary, data_offset(neighbours) + meeting->bytes);
        free(summary);
    }
    iso_boot_fence(boot);

    iso_node_steps_confirm(boot);
    if (leads && spans_nodes)
        fold_job(boot, meeting, table);
    iso_boot_node_broadcast(boot, 0, table, (size_t)boot->group.size * sizeof *table);
    list_leaders(boot, table);
    return table;
}
