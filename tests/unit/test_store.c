/* What the store writes must come back the same: whole, by windows, and after a kill. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>
#include <sqlite3.h>

#include "base/text.h"
#include "formats/reader.h"
#include "formats/store.h"
#include "support/sketch.h"

enum {
    LAUNCHES = 120000,
    PERIOD_NS = 5000
};
#define FIRST_NS INT64_C(1800000000000000000)

static char folder[] = "/tmp/cutline-test-XXXXXX";
static char *path;

static void fill_catalog(struct catalog *catalog)
{
    uint32_t host = catalog_name(catalog, "host"), text = catalog_name(catalog, "it's \"text\"");
    catalog_name(catalog, "cudaLaunchKernel");
    uint32_t process = sketch_process(catalog, host, 4242);
    catalog->processes.items[process] = (struct process){host, text, 4242, 3, 32, false};
    catalog_thread(catalog, process, INT64_C(1) << 40);
    uint32_t silent = sketch_process(catalog, host, 7);
    catalog->processes.items[silent].unrecorded = true;
    uint32_t gpu = catalog_gpu(catalog, host, text, 5);
    catalog->gpus.items[gpu] = (struct gpu){
        host, text, text, host, text, 5, 1, 132, 2048, UINT64_C(80) << 30, 4, 8, 5, 16};
    uint32_t stream = catalog_stream(catalog, catalog_lane(catalog, process, gpu, 2), 13);
    catalog->streams.items[stream] = (struct stream){0, text, 13, -5, STREAM_NON_BLOCKING};
    catalog_stream(catalog, 0, NONE);
    catalog_shape(catalog, &(struct shape){{1, 2, 3}, {4, 5, 6}, 7, 8});
    catalog_site(catalog, &(struct site){NONE, text, 31, UINT64_MAX});
    catalog_note(catalog, NOTE_INFO, process, 9, "noted");
    array_push(&catalog->machine_profile,
               (struct calibration){CALIBRATION_PEER, gpu, NONE, 4096, 1.0 / 3});
    catalog->tool = text;
    catalog->run_id = host;
    catalog->origin = ORIGIN_PREDICTED;
    catalog->lacks = LACKS_SITES;
    catalog->epoch_ns = 77;
}

/* The GPU runs 9000 launches behind the host. A few are copies, in ranges of their own. */
static void emit_launches(struct sink *sink, uint32_t first, uint32_t end)
{
    for (uint32_t i = first; i < end; i++) {
        int64_t at_ns = FIRST_NS + (int64_t)i * PERIOD_NS,
                run_ns = at_ns + INT64_C(9000) * PERIOD_NS;
        sink->call(sink, &(struct call){at_ns, at_ns + 3000, 2, 0, i + 1, CALL_DRIVER, 0});
        struct op op = {run_ns,       run_ns + 4000,      .name = 1,         .correlation = i + 1,
                        .channel = 3, .src_gpu = NO_PEER, .dst_gpu = NO_PEER};
        if (i % 1000 == 500) {
            op =
                (struct op){run_ns,      run_ns + 4000, {i},          0,          {i + 1}, OP_PEER,
                            OP_IN_GRAPH, MEMORY_DEVICE, MEMORY_ARRAY, NO_CHANNEL, 0,       NO_PEER};
            sink->detail(sink, &(struct call_detail){{i + 1}, 0, 0, 0, i, 0, i});
            char name[32];
            snprintf(name, sizeof name, "part%u", i / 3000);
            sink->range(sink, &(struct range){at_ns - 1, at_ns + 20 * PERIOD_NS,
                                              catalog_name(sink->catalog, name), 0, RANGE_USER});
        }
        sink->op(sink, &op);
    }
}

static struct timeline *in_memory(const struct selection *selection)
{
    struct timeline *timeline = timeline_new();
    struct error err;
    fill_catalog(timeline->catalog);
    emit_launches(timeline_sink(timeline), 0, LAUNCHES);
    assert_true(timeline_finish(timeline, selection, &err));
    return timeline;
}

static int write_trace(void **state)
{
    (void)state;
    struct store *store = NULL;
    struct error err;
    path = text_format("%s/a?b%%20.sqlite", mkdtemp(folder));
    bool ok = store_open(path, STORE_LIVE, false, &store, &err);
    if (ok) {
        /* Entries may change after they were committed. */
        sketch_process(store_sink(store)->catalog, 0, 4242);
        ok = store_commit(store, &err);
        fill_catalog(store_sink(store)->catalog);
    }
    for (uint32_t i = 0; ok && i < LAUNCHES; i += 10000) {
        emit_launches(store_sink(store), i, i + 10000);
        ok = store_commit(store, &err);
    }
    ok = ok && store_finish(store, &err);
    store_close(store);
    return !ok;
}

/* Fails if anything but the one file is left. */
static int remove_trace(void **state)
{
    (void)state;
    unlink(path);
    free(path);
    return rmdir(folder);
}

/* Compares each element up to the end of member `last`, which leaves out padding. */
#define assert_same(a, b, array, last)                                                             \
    do {                                                                                           \
        assert_int_equal((a)->array.count, (b)->array.count);                                      \
        for (size_t i = 0; i < (a)->array.count; i++)                                              \
            assert_memory_equal(&(a)->array.items[i], &(b)->array.items[i],                        \
                                (char *)(&(a)->array.items[i].last + 1) -                          \
                                    (char *)&(a)->array.items[i]);                                 \
    } while (0)

static void assert_same_records(const struct timeline *a, const struct timeline *b)
{
    assert_same(a, b, calls, kind);
    assert_same(a, b, details, bytes);
    assert_same(a, b, ops, dst_gpu);
    assert_same(a, b, ranges, kind);
    assert_same(a, b, window, end_ns);
    assert_memory_equal(&a->phases, &b->phases, sizeof a->phases);
    assert_int_equal(a->catalog->epoch_ns, b->catalog->epoch_ns);
}

static void assert_same_catalog(const struct catalog *a, const struct catalog *b)
{
    assert_int_equal(a->names.count, b->names.count);
    for (size_t i = 0; i < a->names.count; i++)
        assert_string_equal(a->names.items[i], b->names.items[i]);
    assert_same(a, b, processes, unrecorded);
    assert_same(a, b, threads, tid);
    assert_same(a, b, gpus, threads_per_sm);
    assert_memory_equal(&a->gpus.items->memory_bytes, &b->gpus.items->memory_bytes, 12);
    assert_same(a, b, lanes, context_id);
    assert_same(a, b, streams, kind);
    assert_same(a, b, shapes, registers);
    assert_same(a, b, sites, line);
    assert_int_equal(a->sites.items->offset, b->sites.items->offset);
    assert_same(a, b, notes, process);
    assert_int_equal(a->notes.items->count, b->notes.items->count);
    assert_same(a, b, machine_profile, other_gpu);
    assert_memory_equal(&a->machine_profile.items->bytes, &b->machine_profile.items->bytes, 16);
    assert_memory_equal(&a->tool, &b->tool,
                        offsetof(struct catalog, index) - offsetof(struct catalog, tool));
}

static void everything_comes_back(void **state)
{
    (void)state;
    struct timeline *expected = in_memory(&SELECT_ALL), *read;
    struct error err;
    assert_true(trace_open(path, &SELECT_ALL, &read, &err));
    assert_same_records(expected, read);
    assert_same_catalog(expected->catalog, read->catalog);
    timeline_free(expected);
    timeline_free(read);
}

static void a_calibration_shows_in_its_view(void **state)
{
    (void)state;
    sqlite3 *database;
    char **cells;
    int rows, columns;
    assert_int_equal(sqlite3_open_v2(path, &database, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_get_table(database,
                                       "SELECT printf('%s %d %Q %d %.4f %g', kind, gpu, other_gpu, "
                                       "bytes, ns, gb_per_s) FROM calibrations",
                                       &cells, &rows, &columns, NULL),
                     SQLITE_OK);
    assert_int_equal(rows, 1);
    assert_string_equal(cells[1], "peer 5 NULL 4096 0.3333 12288");
    sqlite3_free_table(cells);
    sqlite3_close(database);
}

static void a_launch_takes_at_most_70_bytes(void **state)
{
    (void)state;
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_in_range(status.st_size, LAUNCHES, LAUNCHES * 70);
}

static void check_windows(const char *file, size_t most_calls)
{
    static const struct selection selections[] = {
        {NULL, 0, 1000000, -1},
        {NULL, 300000001, 302600000, -1},
        {NULL, 640000000, INT64_MAX, 5},
        {"part20", 0, INT64_MAX, -1},
        {"part17", 270000000, 310000000, -1},
    };
    for (size_t i = 0; i < COUNT_OF(selections); i++) {
        struct source source = {.path = file, .threads = 2, .selection = &selections[i]};
        struct timeline *expected = in_memory(&selections[i]), *read = timeline_new();
        struct error err;
        assert_true(source_open(&source, &err) && source_load(&source, read, &err));
        assert_in_range(read->calls.count, 0, most_calls);
        assert_true(timeline_finish(read, &selections[i], &err));
        assert_same_records(expected, read);
        source_close(&source);
        timeline_free(expected);
        timeline_free(read);
    }
}

static void a_window_reads_little_and_comes_out_the_same(void **state)
{
    (void)state;
    check_windows(path, LAUNCHES * 4 / 5);
}

static void an_outline_spares_a_window_the_ends_of_the_trace(void **state)
{
    (void)state;
    char *file = text_format("%s/imported", folder);
    struct store *store;
    struct error err;
    assert_true(store_open(file, STORE_ATOMIC, false, &store, &err) &&
                trace_emit(path, store_sink(store), &err) && store_finish(store, &err));
    store_close(store);
    check_windows(file, LAUNCHES / 4);
    unlink(file);
    free(file);
}

static void record_and_die(const char *file)
{
    struct store *store;
    struct error err;
    if (store_open(file, STORE_LIVE, false, &store, &err)) {
        fill_catalog(store_sink(store)->catalog);
        emit_launches(store_sink(store), 0, 5000);
        store_commit(store, &err);
        emit_launches(store_sink(store), 5000, LAUNCHES); /* enough to spill into the file */
    }
    raise(SIGKILL);
}

static void what_was_committed_survives_a_kill(void **state)
{
    (void)state;
    char *file = text_format("%s/killed", folder), *journal = text_format("%s-journal", file);
    pid_t child = fork();
    if (child == 0)
        record_and_die(file);
    waitpid(child, NULL, 0);
    struct timeline *read;
    struct error err;
    assert_true(trace_open(file, &SELECT_ALL, &read, &err));
    assert_int_equal(read->ops.count, 5000);
    assert_false(catalog_is_complete(read->catalog));
    assert_int_equal(unlink(journal), 0); /* reading left it alone */
    unlink(file);
    timeline_free(read);
    free(journal);
    free(file);
}

static void a_file_is_replaced_only_by_force_and_only_when_whole(void **state)
{
    (void)state;
    struct stat before, after;
    struct store *store;
    struct error err;
    stat(path, &before);
    assert_false(store_open(path, STORE_LIVE, false, &store, &err));
    assert_non_null(strstr(err.message, "--force"));
    assert_true(store_open(path, STORE_ATOMIC, true, &store, &err));
    store_close(store);
    stat(path, &after);
    assert_int_equal(before.st_size, after.st_size);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_comes_back),
        cmocka_unit_test(a_calibration_shows_in_its_view),
        cmocka_unit_test(a_launch_takes_at_most_70_bytes),
        cmocka_unit_test(a_window_reads_little_and_comes_out_the_same),
        cmocka_unit_test(an_outline_spares_a_window_the_ends_of_the_trace),
        cmocka_unit_test(what_was_committed_survives_a_kill),
        cmocka_unit_test(a_file_is_replaced_only_by_force_and_only_when_whole),
    };
    return cmocka_run_group_tests(tests, write_trace, remove_trace);
}
