#include "tcp_job.h"

#include <dirent.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "require.h"
#include "transport/tcp/link.h"

struct tcp_job tcp_job;

static size_t table_size(void)
{
    return (size_t)tcp_job.n_pes * sizeof *tcp_job.members;
}

void tcp_job_open(int n_pes, bool is_one_host)
{
    REQUIRE(setenv("UCX_NET_DEVICES", "lo", 1) == 0);
    tcp_job = (struct tcp_job){n_pes, is_one_host};
    tcp_job.members =
        mmap(NULL, table_size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(tcp_job.members != MAP_FAILED);
    for (struct tcp_member *each = tcp_job.members; each < tcp_job.members + n_pes; each++) {
        REQUIRE(getrandom(each->keys.secret_key, ISO_TCP_KEY_SIZE, 0) == ISO_TCP_KEY_SIZE);
        REQUIRE(iso_tcp_keys_complete(&each->keys) == ISO_OK);
        memcpy(each->node_key, each->keys.public_key, sizeof each->node_key);
    }
}

void tcp_job_close(void)
{
    REQUIRE(munmap(tcp_job.members, table_size()) == 0);
}

static void *address_of(int pe, size_t *bytes)
{
    void *copy = malloc(*bytes = sizeof(struct iso_tcp_contact));
    REQUIRE(copy);
    tcp_job.look_ups++;
    return memcpy(copy, &tcp_job.members[pe].contact, *bytes);
}

static bool is_on_this_host(int pe)
{
    (void)pe;
    return tcp_job.is_one_host;
}

static const uint8_t *public_key_of(int pe)
{
    return tcp_job.members[pe].node_key;
}

static bool has_lone_keys(void)
{
    return tcp_job.has_lone_keys;
}

struct iso_link *tcp_job_join(int pe)
{
    struct iso_link_config config = {
        .pe = pe,
        .n_pes = tcp_job.n_pes,
        .nodes = tcp_job.n_pes,
        .local_pes = tcp_job.is_one_host ? tcp_job.n_pes : 1,
        .job = TCP_JOB_NUMBER,
        .secret_key = tcp_job.members[pe].keys.secret_key,
        .address_of = address_of,
        .is_on_this_host = is_on_this_host,
        .public_key_of = public_key_of,
        .has_lone_keys = has_lone_keys,
    };
    struct iso_link *link;
    REQUIRE(iso_tcp_driver.open(&config, &link) == ISO_OK);
    memcpy(&tcp_job.members[pe].contact, link->address, link->address_size);
    return link;
}

int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count - 1;
}
