/* What a report says of a trace that is not whole. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "report/report.h"
#include "support/sketch.h"

#define MS INT64_C(1000000)

/* A thread launches a kernel, and waits for it for ten seconds. */
static struct timeline *long_wait(void)
{
    struct sketch sketch = sketch_new();
    uint32_t thread = sketch_thread(&sketch, 77, 78);
    sketch_call(&sketch, thread, "cudaLaunchKernel", (struct span){0, 5000});
    sketch_kernel(&sketch, sketch_stream(&sketch, 77, 0, 1, 13), "_Z4spinv",
                  (struct span){8000, 10000 * MS});
    sketch_call(&sketch, thread, "cudaDeviceSynchronize", (struct span){9000, 10000 * MS});
    return sketch_finish(&sketch, &SELECT_ALL);
}

/* Frees the timeline. The text is on one line, with single spaces. */
static char *verdict_of(struct timeline *timeline, const char *path)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    report_write_verdict(timeline, path, false, file);
    fclose(file);
    timeline_free(timeline);
    char *end = text;
    for (const char *at = text; *at; at++)
        if (!strchr(" \n", *at) || !at[1] || !strchr(" \n", at[1]))
            *end++ = *at == '\n' ? ' ' : *at;
    *end = '\0';
    return text;
}

static void assert_says(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in: %s", part, text);
}

static void a_whole_trace_has_no_warning(void **state)
{
    (void)state;
    char *text = verdict_of(long_wait(), "runs/it's.sqlite");
    assert_says(text, "it's: the run took 10.0 s on 1 GPU. Nothing to fix.");
    assert_says(text, "cutline report 'runs/it'\\''s.sqlite'");
    assert_null(strstr(text, "Warning"));
    free(text);
}

static void a_hang_names_the_call_and_the_kernel(void **state)
{
    (void)state;
    struct timeline *timeline = long_wait();
    timeline->ops.items[0].flags |= OP_UNFINISHED;
    timeline->calls.items[1].flags |= CALL_UNFINISHED;
    catalog_note(timeline->catalog, NOTE_INCOMPLETE, 0, 0, "killed by SIGKILL");
    char *text = verdict_of(timeline, "hung.sqlite");
    assert_says(text, "ended with GPU work still running.");
    assert_says(text, "Warning: The trace is incomplete: killed by SIGKILL.");
    assert_says(text, "pid 77 78 cudaDeviceSynchronize 10.0 s");
    assert_says(text, "GPU 0 13 spin 10.0 s");
    assert_null(strstr(text, "Nothing to fix"));
    free(text);
}

static void many_ranks_share_one_warning(void **state)
{
    (void)state;
    struct timeline *timeline = long_wait();
    struct catalog *catalog = timeline->catalog;
    catalog->origin = ORIGIN_SYNTHETIC;
    for (int32_t rank = 1; rank <= 9; rank++) {
        uint32_t process = sketch_process(catalog, NONE, 100 + rank);
        catalog->processes.items[process].rank = rank;
        catalog->processes.items[process].unrecorded = true;
        catalog_note(catalog, NOTE_LOST, process, 10, "the disk was full");
    }
    char *text = verdict_of(timeline, "job/");
    assert_says(text, "job: the run took 10.0 s on 1 GPU. Nothing to fix in what was recorded.");
    assert_says(text, "This run is synthetic");
    assert_says(text, "90 records were lost (rank 1, rank 2, rank 3, rank 4 and 5 more): the disk");
    assert_says(text, "9 of 10 processes delivered no records: rank 1,");
    assert_null(strstr(text, "idle"));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_trace_has_no_warning),
        cmocka_unit_test(a_hang_names_the_call_and_the_kernel),
        cmocka_unit_test(many_ranks_share_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
