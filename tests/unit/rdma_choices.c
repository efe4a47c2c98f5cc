/* Choices that only hosts with several cards meet, made from descriptions of such hosts. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/unit.h"
#include "transport/ofi/providers.h"
#include "transport/ucx/resources.h"

#define LANE(resource, remote, uses)                                                               \
    "#    lane[0]:  1:" resource " md[1]      -> md[" remote "]/ib/sysdev[255] " uses "\n"
#define FIRST LANE("rc_mlx5/mlx5_0:1.0", "1", "rma_bw#0 am am_bw#0")

TEST(ucx_carries_rma_only_between_one_pair_of_cards)
{
    assert_true(iso_ucx_lanes_order_rma(FIRST));
    assert_true(iso_ucx_lanes_order_rma(FIRST LANE("rc_mlx5/mlx5_0:1.1", "1", "rma_bw#1")));
    assert_true(iso_ucx_lanes_order_rma(FIRST LANE("ud_mlx5/mlx5_1:1.0", "2", "wireup")));
    assert_false(iso_ucx_lanes_order_rma(FIRST LANE("rc_mlx5/mlx5_1:1.0", "1", "rma_bw#1")));
    assert_false(iso_ucx_lanes_order_rma(FIRST LANE("rc_mlx5/mlx5_0:1.0", "2", "rma#0")));
}

TEST(ucx_carries_none_that_it_would_emulate)
{
    assert_false(iso_ucx_lanes_order_rma(LANE("tcp/eth0.0", "1", "rma_bw#0 am")));
    assert_false(iso_ucx_lanes_order_rma(LANE("ud_verbs/mlx5_0:1.0", "1", "am am_bw#0")));
    assert_false(iso_ucx_lanes_order_rma(""));
}

static struct entry {
    struct fi_info info;
    struct fi_fabric_attr fabric;
    struct fi_domain_attr domain;
    struct fid_nic nic;
    struct fi_bus_attr bus;
} entries[16];
static size_t count;

static void list(const char *provider, const char *fabric, const char *device, uint8_t bus)
{
    struct entry *entry = &entries[count];
    *entry = (struct entry){
        {.fabric_attr = &entry->fabric,
         .domain_attr = &entry->domain,
         .nic = bus ? &entry->nic : NULL},
        {.name = (char *)fabric, .prov_name = (char *)provider},
        {.name = (char *)device},
        {.bus_attr = &entry->bus},
        {FI_BUS_PCI, .attr.pci.bus_id = bus},
    };
    if (count++ > 0)
        entry[-1].info.next = &entry->info;
}

static int nearness_of(const char *address)
{
    return strncmp(address, "0000:8", strlen("0000:8")) == 0;
}

static const char *best(int local_rank, bool may_admit_strangers)
{
    struct iso_link_config config = {.local_rank = local_rank,
                                     .may_admit_strangers = may_admit_strangers,
                                     .nearness_of = nearness_of};
    const struct fi_info *info = iso_ofi_best(&config, &entries[0].info);
    return info ? info->domain_attr->name : "none";
}

TEST(pes_spread_over_the_nearest_cards)
{
    count = 0;
    list("tcp", "10.0.0.0/8", "eth0", 0);
    list("efa", "efa-direct", "direct", 0x81);
    list("efa", "efa", "far", 0x01);
    list("efa", "efa", "near0", 0x81);
    list("efa", "efa", "near0", 0x81);
    list("efa", "efa", "near1", 0x82);
    for (int rank = 0; rank < 4; rank++)
        assert_string_equal(best(rank, true), rank % 2 ? "near1" : "near0");
}

TEST(open_ports_are_taken_only_by_a_users_choice)
{
    count = 0;
    list("udp;ofi_rxd", "10.0.0.0/8", "datagrams", 0);
    list("tcp;ofi_rxm", "127.0.0.1/32", "lo", 0);
    list("tcp;ofi_rxm", "10.0.0.0/8", "eth0", 0);
    list("tcp;ofi_rxm", "10.0.0.0/8", "eth1", 0);
    assert_string_equal(best(0, false), "none");
    assert_string_equal(best(1, true), "eth0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ucx_carries_rma_only_between_one_pair_of_cards),
        cmocka_unit_test(ucx_carries_none_that_it_would_emulate),
        cmocka_unit_test(pes_spread_over_the_nearest_cards),
        cmocka_unit_test(open_ports_are_taken_only_by_a_users_choice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
