#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "device/calibration.h"
#include "host/profile.h"

#define FIRST "00112233445566778899aabbccddeeff"
#define SECOND "ffeeddccbbaa99887766554433221100"
#define FIRST_AS_RECORDED "GPU-00112233-4455-6677-8899-AABBCCDDEEFF"
#define HEAD "cutline-profile 1\nslot 0000:01:00.0 x16\n"

static char root[] = "/tmp/cutline-profile-XXXXXX";

static struct gpu *add_gpu(struct catalog *catalog, const char *uuid, const char *bus_id)
{
    uint32_t index =
        catalog_gpu(catalog, NONE, catalog_name(catalog, uuid), (int32_t)catalog->gpus.count);
    struct gpu *gpu = &catalog->gpus.items[index];

    gpu->bus_id = catalog_name(catalog, bus_id);
    gpu->pcie_width = 16;
    return gpu;
}

static int save_two_gpus(void **state)
{
    struct catalog *catalog = catalog_new();
    struct error err;

    (void)state;
    add_gpu(catalog, FIRST, "0000:01:00.0");
    add_gpu(catalog, SECOND, "0000:02:00.0");
    array_push(&catalog->machine_profile,
               (struct calibration){CALIBRATION_PINNED_H2D, 0, NONE, 4096, 1500.5});
    array_push(&catalog->machine_profile, (struct calibration){CALIBRATION_PEER, 0, 1, 8192, 700});
    array_push(&catalog->machine_profile,
               (struct calibration){CALIBRATION_LAUNCH, 1, NONE, 0, 2500});
    bool ok = profile_save(catalog, &err);
    catalog_free(catalog);
    return !ok;
}

/* What the first GPU alone gets from a profile with this text. */
static struct catalog *embed_text(const char *text)
{
    struct catalog *catalog = catalog_new();
    char *path = text_format("%s/cutline/" FIRST ".profile", root);
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    free(path);
    add_gpu(catalog, FIRST, "0000:01:00.0");
    profile_embed(catalog);
    return catalog;
}

static void expect(struct catalog *catalog, size_t measurements, const char *note)
{
    assert_int_equal(catalog->machine_profile.count, measurements);
    assert_int_equal(catalog->notes.count, note != NULL);
    if (note)
        assert_non_null(strstr(catalog_text(catalog, catalog->notes.items[0].text), note));
    catalog_free(catalog);
}

static void follows_gpus_however_they_are_numbered(void **state)
{
    struct catalog *catalog = catalog_new();

    (void)state;
    add_gpu(catalog, SECOND, "0000:02:00.0");
    add_gpu(catalog, FIRST_AS_RECORDED, "0000:01:00.0")->pcie_width = 0;
    profile_embed(catalog);
    profile_embed(catalog);
    assert_true(calibration_find_ns(catalog, CALIBRATION_PINNED_H2D, 1, NONE, 4096) == 1500.5);
    assert_true(calibration_find_ns(catalog, CALIBRATION_PEER, 1, 0, 8192) == 700);
    assert_true(calibration_find_ns(catalog, CALIBRATION_LAUNCH, 0, NONE, 0) == 2500);
    expect(catalog, 3, NULL);
}

static void leaves_out_pairs_with_an_absent_gpu(void **state)
{
    struct catalog *catalog = catalog_new();

    (void)state;
    add_gpu(catalog, FIRST, "0000:01:00.0");
    profile_embed(catalog);
    expect(catalog, 1, NULL);
}

static void other_hardware_gets_nothing(void **state)
{
    struct catalog *other = catalog_new(), *moved = catalog_new(), *narrower = catalog_new();

    (void)state;
    add_gpu(other, "GPU-99112233-4455-6677-8899-aabbccddeeff", "0000:01:00.0");
    add_gpu(other, "../" FIRST "0", "0000:01:00.0");
    add_gpu(moved, FIRST, "0000:41:00.0");
    add_gpu(narrower, FIRST, "0000:01:00.0")->pcie_width = 8;
    profile_embed(other);
    profile_embed(moved);
    profile_embed(narrower);
    expect(other, 0, NULL);
    expect(moved, 0, "another slot");
    expect(narrower, 0, "another slot");
}

static void damaged_profile_is_refused_whole(void **state)
{
    static const char *const texts[] = {
        "",
        "cutline-profile 2\nslot 0000:01:00.0 x16\nend\n",
        "cutline-profile 1\n",
        HEAD "launch 0 2500\npinned_h2d 4096 15",
        HEAD "launch 0 2500\npinned_h2d 4096 nan\nend\n",
        HEAD "pinned_h2d 4096 0\nend\n",
        HEAD "pinned_h2d -4096 10\nend\n",
        HEAD "peer 4096 10\nend\n",
        HEAD "warp_drive 4096 10\nend\n",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect(embed_text(texts[i]), 0, "damaged");
}

static void editors_do_no_harm(void **state)
{
    (void)state;
    expect(embed_text("\xEF\xBB\xBF"
                      "cutline-profile 1\r\nslot 0000:01:00.0 x16\r\nlaunch 0 2500\r\nend"),
           1, NULL);
}

static void unusable_folder_is_an_error(void **state)
{
    struct catalog *catalog = catalog_new();
    struct error err;

    (void)state;
    setenv("CUTLINE_PROFILE_DIR", "/dev/null/profiles", 1);
    assert_false(profile_save(catalog, &err));
    unsetenv("CUTLINE_PROFILE_DIR");
    assert_non_null(strstr(err.message, "/dev/null/profiles"));
    catalog_free(catalog);
}

static int make_root(void **state)
{
    (void)state;
    return !mkdtemp(root) || unsetenv("CUTLINE_PROFILE_DIR") || setenv("XDG_STATE_HOME", root, 1);
}

static int remove_root(void **state)
{
    (void)state;
    return chdir(root) || unlink("cutline/" FIRST ".profile") ||
           unlink("cutline/" SECOND ".profile") || rmdir("cutline") || chdir("/") || rmdir(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(follows_gpus_however_they_are_numbered, save_two_gpus),
        cmocka_unit_test_setup(leaves_out_pairs_with_an_absent_gpu, save_two_gpus),
        cmocka_unit_test_setup(other_hardware_gets_nothing, save_two_gpus),
        cmocka_unit_test_setup(damaged_profile_is_refused_whole, save_two_gpus),
        cmocka_unit_test_setup(editors_do_no_harm, save_two_gpus),
        cmocka_unit_test(unusable_folder_is_an_error),
    };

    return cmocka_run_group_tests(tests, make_root, remove_root);
}
