#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "host/topology.h"

#define ROOT_PORT "pci0000:3a/0000:3a:00.0"
#define SWITCH_PORT ROOT_PORT "/0000:3b:08.0"
#define GPU SWITCH_PORT "/0000:3d:00.0"

struct machine {
    char folder[32];
    struct catalog *catalog;
};

static void put(const char *folder, const char *name, const char *text)
{
    char *path = text_format("%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
    free(path);
}

static void set_link(const char *device, const char *speed, const char *width)
{
    mkdir(device, 0700);
    put(device, "current_link_speed", speed);
    put(device, "current_link_width", width);
}

/* A generation 4 GPU behind a switch whose way up is generation 3. */
static int set_up(void **state)
{
    struct machine *machine = *state = memory_zeroed(1, sizeof *machine);
    snprintf(machine->folder, sizeof machine->folder, "/tmp/topology-XXXXXX");
    if (!mkdtemp(machine->folder) || chdir(machine->folder) || mkdir("pci0000:3a", 0700))
        return -1;
    set_link(ROOT_PORT, "8.0 GT/s PCIe", "16");
    set_link(SWITCH_PORT, "16.0 GT/s PCIe", "16");
    set_link(GPU, "16.0 GT/s PCIe", "16");
    put(GPU, "max_link_speed", "16.0 GT/s PCIe");
    put(GPU, "max_link_width", "16");
    put(GPU, "numa_node", "1");
    machine->catalog = catalog_new();
    catalog_add_gpu(machine->catalog, NONE, 0);
    machine->catalog->gpus.items[0].bus_id = catalog_name(machine->catalog, "0000:3d:00.0");
    return symlink(GPU, "0000:3d:00.0");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    struct machine *machine = *state;
    int result = chdir("/") || nftw(machine->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    catalog_free(machine->catalog);
    free(machine);
    return result;
}

static const struct gpu *describe(struct machine *machine, bool busy)
{
    topology_describe(machine->catalog, 0, machine->folder, busy);
    return &machine->catalog->gpus.items[0];
}

static void narrowest_hop_bounds_the_link(void **state)
{
    struct machine *machine = *state;
    const struct gpu *gpu = describe(machine, true);
    assert_int_equal(gpu->pcie_generation, 3);
    assert_int_equal(gpu->pcie_width, 16);
    assert_int_equal(gpu->pcie_max_generation, 4);
    assert_int_equal(gpu->numa_node, 1);
    assert_string_equal(catalog_text(machine->catalog, gpu->upstream), "0000:3a:00.0/0000:3b:08.0");
}

static void idle_link_is_not_taken_for_a_slow_one(void **state)
{
    set_link(GPU, "2.5 GT/s PCIe", "16");
    assert_int_equal(describe(*state, false)->pcie_generation, 0);
    set_link(GPU, "16.0 GT/s PCIe", "16");
    describe(*state, true);
    set_link(GPU, "2.5 GT/s PCIe", "16");
    assert_int_equal(describe(*state, true)->pcie_generation, 3);
}

static void hidden_links_stay_unknown(void **state)
{
    set_link(ROOT_PORT, "Unknown", "0");
    set_link(SWITCH_PORT, "Unknown", "255");
    set_link(GPU, "Unknown", "16");
    const struct gpu *gpu = describe(*state, true);
    assert_int_equal(gpu->pcie_generation, 0);
    assert_int_equal(gpu->pcie_width, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(narrowest_hop_bounds_the_link, set_up, tear_down),
        cmocka_unit_test_setup_teardown(idle_link_is_not_taken_for_a_slow_one, set_up, tear_down),
        cmocka_unit_test_setup_teardown(hidden_links_stay_unknown, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
