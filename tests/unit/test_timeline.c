/* The catalog, and how the timeline links, cleans and crops records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "support/sketch.h"

static void calls_are_known_by_any_spelling(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        enum call_kind kind;
    } cases[] = {
        {"cudaLaunchKernelExC", CALL_LAUNCH},
        {"hipExtModuleLaunchKernel", CALL_LAUNCH},
        {"cudaLaunchHostFunc", CALL_OTHER},
        {"cudaMemcpy2DToArray", CALL_COPY},
        {"cuMemcpyHtoDAsync", CALL_COPY_ASYNC},
        {"hipMemcpyWithStream", CALL_COPY},
        {"cudaMallocHost", CALL_PIN},
        {"cudaMallocAsync", CALL_OTHER},
        {"cudaMallocManaged", CALL_ALLOC},
        {"cuMemFreeHost", CALL_UNPIN},
        {"cudaFreeArray", CALL_FREE},
        {"cuCtxSynchronize", CALL_DEVICE_SYNC},
        {"cuInit", CALL_INIT},
        {"cudaInitDevice", CALL_CONTEXT},
        {"cuModuleGetLoadingMode", CALL_OTHER},
        {"Malloc", CALL_OTHER},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(api_call_kind(cases[i].name), cases[i].kind);
    bool per_thread;
    assert_int_equal(api_plain_length("cudaMemcpy_ptds_v7000", &per_thread), strlen("cudaMemcpy"));
    assert_true(per_thread);
    assert_int_equal(api_plain_length("my_view_v2_v11030", &per_thread), strlen("my_view"));
    assert_false(per_thread);
}

static void names_are_stored_once_as_valid_utf8(void **state)
{
    (void)state;
    struct catalog *catalog = catalog_new();
    uint32_t good = catalog_name(catalog, "gr\xc3\xbc\xc3\x9f \xf0\x9f\x9a\x80");
    assert_string_equal(catalog_text(catalog, good), "gr\xc3\xbc\xc3\x9f \xf0\x9f\x9a\x80");
    uint32_t bad = catalog_name(catalog, "a\xff \xed\xa0\x80 \xc0\xaf \xe2\x82");
    assert_string_equal(catalog_text(catalog, bad), "a? ??? ?? ??");
    assert_int_equal(catalog_name(catalog, "a\xfe \xed\xa0\x80 \xc0\xaf \xe2\x82"), bad);
    catalog_drop_name_index(catalog);
    assert_int_equal(catalog_name(catalog, "a? ??? ?? ??"), bad);
    assert_int_equal(catalog->names.count, 2);
    catalog_free(catalog);
}

static void gpus_merge_by_uuid_and_keep_distinct_ids(void **state)
{
    (void)state;
    struct catalog *catalog = catalog_new();
    uint32_t a = catalog_name(catalog, "a"), b = catalog_name(catalog, "b");
    uint32_t first = catalog_gpu(catalog, NONE, a, 0), second = catalog_gpu(catalog, NONE, b, 0);
    assert_int_equal(catalog_gpu(catalog, NONE, a, 3), first);
    assert_int_equal(catalog->gpus.items[first].id, 0);
    assert_int_equal(catalog->gpus.items[second].id, 1);
    catalog_free(catalog);
}

static void work_and_details_go_to_the_outermost_call_of_their_process(void **state)
{
    (void)state;
    struct sketch sketch = sketch_new();
    struct sink *sink = timeline_sink(sketch.timeline);
    uint32_t thread = sketch_thread(&sketch, 1, 1), other = sketch_thread(&sketch, 2, 2);
    uint32_t stream = sketch_stream(&sketch, 1, 0, 1, 7);
    sketch_call(&sketch, thread, "cudaLaunchKernel", (struct span){110, 150});
    struct call_detail detail = call_detail_for(0, sketch.correlation);
    detail.bytes = 5;
    sink->detail(sink, &detail);
    sketch_call(&sketch, other, "cudaFree", (struct span){100, 200});
    sketch.correlation--; /* the next call reuses the other process's id */
    sketch_call(&sketch, thread, "cuLaunchKernel", (struct span){120, 140});
    sketch_kernel(&sketch, stream, "k", (struct span){160, 170});
    detail = call_detail_for(0, sketch.correlation);
    detail.stream = stream;
    sink->detail(sink, &detail);

    struct timeline *timeline = sketch_finish(&sketch, &SELECT_ALL);
    assert_int_equal(timeline->wall_ns, 100);
    assert_int_equal(timeline->ops.items[0].call, 1);
    assert_int_equal(timeline->calls.items[1].flags, CALL_HAS_DETAIL);
    assert_true(timeline->calls.items[2].flags & CALL_NESTED);
    assert_null(timeline_detail(timeline, 0));
    assert_int_equal(timeline_detail(timeline, 1)->bytes, 5);
    assert_int_equal(timeline_detail(timeline, 1)->stream, stream);
    timeline_free(timeline);
}

static void a_call_of_no_length_is_not_nested_in_its_neighbours(void **state)
{
    (void)state;
    struct sketch sketch = sketch_new();
    uint32_t thread = sketch_thread(&sketch, 1, 1);
    sketch_call(&sketch, thread, "cudaLaunchKernel", (struct span){10, 20});
    sketch_call(&sketch, thread, "cudaEventRecord", (struct span){20, 20});
    sketch_call(&sketch, thread, "cudaLaunchKernel", (struct span){20, 30});
    struct timeline *timeline = sketch_finish(&sketch, &SELECT_ALL);
    assert_int_equal(timeline->calls.items[1].kind, CALL_EVENT_RECORD);
    array_each (call, &timeline->calls)
        assert_false(call->flags & CALL_NESTED);
    timeline_free(timeline);
}

static void impossible_times_are_counted_and_dropped(void **state)
{
    (void)state;
    static const struct span impossible[] = {{0, 0},
                                             {150, 140},
                                             {150, INT64_MAX},
                                             {INT64_MIN, 150},
                                             {INT64_C(1) << 60, (INT64_C(1) << 60) + 5}};
    struct sketch sketch = sketch_new();
    uint32_t stream = sketch_stream(&sketch, 1, 0, 1, 7);
    sketch_kernel(&sketch, stream, "k", (struct span){100, 200});
    sketch_kernel(&sketch, stream, "k", (struct span){200, 200});
    struct sink *sink = timeline_sink(sketch.timeline);
    for (size_t i = 0; i < COUNT_OF(impossible); i++)
        sink->op(sink,
                 &(struct op){.start_ns = impossible[i].start_ns, .end_ns = impossible[i].end_ns});
    struct timeline *timeline = sketch_finish(&sketch, &SELECT_ALL);
    assert_int_equal(timeline->ops.count, 2);
    assert_int_equal(timeline->wall_ns, 100);
    assert_int_equal(timeline->catalog->notes.items[0].kind, NOTE_SKIPPED);
    assert_int_equal(timeline->catalog->notes.items[0].count, COUNT_OF(impossible));
    timeline_free(timeline);
}

/* A kernel issued before the range, one inside it that outlasts it, and one after, on GPU 1. */
static struct sketch three_kernels(void)
{
    struct sketch sketch = sketch_new();
    uint32_t thread = sketch_thread(&sketch, 1, 1), stream = sketch_stream(&sketch, 1, 0, 1, 7);
    sketch_call(&sketch, thread, "cudaLaunchKernel", (struct span){0, 10});
    sketch_kernel(&sketch, stream, "before", (struct span){10, 150});
    sketch_range(&sketch, thread, RANGE_USER, "Step#1", (struct span){100, 130});
    sketch_call(&sketch, thread, "cudaLaunchKernel", (struct span){110, 120});
    sketch_kernel(&sketch, stream, "inside", (struct span){150, 300});
    sketch_call(&sketch, thread, "cudaLaunchKernel", (struct span){400, 410});
    sketch_kernel(&sketch, sketch_stream(&sketch, 1, 1, 2, 8), "after", (struct span){410, 500});
    return sketch;
}

static void a_range_extends_to_the_work_issued_in_it(void **state)
{
    (void)state;
    struct sketch sketch = three_kernels();
    struct timeline *timeline =
        sketch_finish(&sketch, &(struct selection){"Step", 0, INT64_MAX, -1});
    assert_int_equal(timeline->window.items[0].start_ns, 100);
    assert_int_equal(timeline->wall_ns, 200);
    assert_int_equal(timeline->calls.count, 1);
    assert_int_equal(timeline->ops.count, 2);
    assert_int_equal(timeline->ops.items[0].flags, OP_BACKGROUND);
    assert_int_equal(timeline->ops.items[0].call, NONE);
    assert_int_equal(timeline->ops.items[1].flags, 0);
    assert_int_equal(timeline->ops.items[1].call, 0);
    timeline_free(timeline);
}

static void times_and_gpus_select_by_intersection(void **state)
{
    (void)state;
    struct sketch sketch = three_kernels();
    struct timeline *timeline = sketch_finish(&sketch, &(struct selection){NULL, 140, 450, 0});
    assert_int_equal(timeline->wall_ns, 310);
    assert_int_equal(timeline->ops.count, 3);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(timeline->ops.items[i].flags, i == 1 ? 0 : OP_BACKGROUND);
    timeline_free(timeline);
}

static void a_selection_of_nothing_says_what_there_is(void **state)
{
    (void)state;
    static const struct {
        struct selection selection;
        const char *message;
    } cases[] = {
        {{"Ste", 0, INT64_MAX, -1}, "no range is named \"Ste\"; its ranges include \"Step#1\""},
        {{NULL, 0, INT64_MAX, 2}, "no GPU has the id 2; its GPUs are 0, 1"},
        {{NULL, 500, INT64_MAX, -1}, "the selected window is empty; the trace is 500 ns long"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sketch sketch = three_kernels();
        struct error err;
        assert_false(timeline_finish(sketch.timeline, &cases[i].selection, &err));
        assert_string_equal(err.message, cases[i].message);
        timeline_free(sketch.timeline);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_are_known_by_any_spelling),
        cmocka_unit_test(names_are_stored_once_as_valid_utf8),
        cmocka_unit_test(gpus_merge_by_uuid_and_keep_distinct_ids),
        cmocka_unit_test(work_and_details_go_to_the_outermost_call_of_their_process),
        cmocka_unit_test(a_call_of_no_length_is_not_nested_in_its_neighbours),
        cmocka_unit_test(impossible_times_are_counted_and_dropped),
        cmocka_unit_test(a_range_extends_to_the_work_issued_in_it),
        cmocka_unit_test(times_and_gpus_select_by_intersection),
        cmocka_unit_test(a_selection_of_nothing_says_what_there_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
