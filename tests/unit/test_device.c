/* Re-execution and calibration, on a backend that writes down what it is asked to do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/text.h"
#include "device/calibration.h"
#include "device/pass.h"
#include "device/reexecute.h"
#include "replay/model.h"
#include "report/calibration.h"
#include "support/sketch.h"

#define US(from, to) ((struct span){(from)*INT64_C(1000), (to)*INT64_C(1000)})
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

struct region {
    char *start;
    uint64_t bytes;
    const char *kind;
};

/* Handles are numbers, counted from 1 for each sort. */
static struct {
    char *log;
    uintptr_t contexts, streams, events;
    ARRAY(struct region) regions;
    const char *failure;
} fake;
static pthread_mutex_t fake_lock = PTHREAD_MUTEX_INITIALIZER;

#define NOTE(...)                                                                                  \
    (pthread_mutex_lock(&fake_lock), text_append(&fake.log, __VA_ARGS__),                          \
     pthread_mutex_unlock(&fake_lock))
#define NUMBER(handle) ((int)(uintptr_t)(handle))

static const char *kind_of(const void *memory, uint64_t bytes)
{
    array_each (region, &fake.regions) {
        uintptr_t offset = (uintptr_t)memory - (uintptr_t)region->start;

        if (offset < region->bytes)
            return bytes <= region->bytes - offset ? region->kind : "OVERRUN";
    }
    return "pageable";
}

static const char *failure(void)
{
    return fake.failure;
}
static int gpu_count(void)
{
    return 2;
}
static void ignore_context(struct backend_context *context)
{
    (void)context;
}
static void context_connect(struct backend_context *peer)
{
    NOTE("connect %d; ", NUMBER(peer));
}
static void context_wait(void)
{
    NOTE("wait all; ");
}
static void stream_wait(struct backend_stream *stream)
{
    NOTE("wait s%d; ", NUMBER(stream));
}
static void event_wait(struct backend_event *event)
{
    NOTE("wait e%d; ", NUMBER(event));
}
static struct backend_event *event_new(void)
{
    return (struct backend_event *)++fake.events;
}

static void describe(int gpu, struct backend_gpu *description)
{
    *description = (struct backend_gpu){.name = "Fake", .uuid = {(char)('a' + gpu)}};
}

static struct backend_context *context_new(int gpu)
{
    NOTE("context on %d; ", gpu);
    return (struct backend_context *)++fake.contexts;
}

static void *allocate(uint64_t bytes, bool pinned)
{
    NOTE("allocate %" PRIu64 "; ", bytes);
    array_push(&fake.regions,
               (struct region){memory_zeroed(bytes, 1), bytes, pinned ? "pinned" : "device"});
    return array_last(&fake.regions)->start;
}

static void release(void *memory, bool pinned)
{
    (void)pinned;
    NOTE("free %s; ", kind_of(memory, 1));
}

static struct backend_stream *stream_new(bool blocking, int priority)
{
    (void)priority;
    NOTE("%s stream; ", blocking ? "blocking" : "free");
    return (struct backend_stream *)++fake.streams;
}

static void stream_await(struct backend_stream *stream, struct backend_event *event)
{
    NOTE("s%d awaits e%d; ", NUMBER(stream), NUMBER(event));
}

static void event_record(struct backend_event *event, struct backend_stream *stream)
{
    NOTE("s%d records e%d; ", NUMBER(stream), NUMBER(event));
}

static void issue(const struct backend_op *op, struct backend_stream *stream)
{
    if (op->kind == BACKEND_KERNEL)
        NOTE("s%d kernel %" PRIu64 "; ", NUMBER(stream), op->duration_ns / 1000);
    else if (op->kind == BACKEND_COPY)
        NOTE("s%d %s>%s %" PRIu64 "; ", NUMBER(stream), kind_of(op->source, op->bytes),
             kind_of(op->destination, op->bytes), op->bytes);
}

static struct backend_graph *graph_new(const struct backend_op *ops, size_t op_count,
                                       const uint32_t *edges, size_t edge_count)
{
    (void)ops, (void)edges;
    return (struct backend_graph *)(op_count * 100 + edge_count);
}

static void graph_launch(struct backend_graph *graph, struct backend_stream *stream)
{
    NOTE("s%d graph of %d nodes, %d edges; ", NUMBER(stream), NUMBER(graph) / 100,
         NUMBER(graph) % 100);
}

static const struct backend backend = {
    .failure = failure,
    .gpu_count = gpu_count,
    .describe = describe,
    .context_new = context_new,
    .context_enter = ignore_context,
    .context_connect = context_connect,
    .context_wait = context_wait,
    .context_free = ignore_context,
    .allocate = allocate,
    .release = release,
    .stream_new = stream_new,
    .stream_await = stream_await,
    .stream_wait = stream_wait,
    .event_new = event_new,
    .event_record = event_record,
    .event_wait = event_wait,
    .issue = issue,
    .graph_new = graph_new,
    .graph_launch = graph_launch,
};

/* The run being described: one process, with two threads and two streams on one GPU. */
static struct sketch sketch;
static struct model *model;
static struct plan plan;
static struct error err;
static uint32_t thread, other_thread, stream, other_stream;
static int64_t elapsed_ns;

static int begin(void **state)
{
    (void)state;
    sketch = sketch_new();
    thread = sketch_thread(&sketch, 1, 1);
    other_thread = sketch_thread(&sketch, 1, 2);
    stream = sketch_stream(&sketch, 1, 0, 1, 10);
    other_stream = sketch_stream(&sketch, 1, 0, 1, 11);
    return 0;
}

static int end(void **state)
{
    (void)state;
    plan_free(&plan);
    model_free(model);
    model = NULL;
    timeline_free(sketch.timeline);
    array_each (region, &fake.regions)
        free(region->start);
    array_free(&fake.regions);
    free(fake.log);
    memset(&fake, 0, sizeof fake);
    return 0;
}

static void call_with(uint32_t on, const char *name, struct span span, uint32_t in, uint32_t event,
                      uint64_t bytes)
{
    struct sink *sink = timeline_sink(sketch.timeline);

    sketch_call(&sketch, on, name, span);
    struct call_detail detail = call_detail_for(0, sketch.correlation);
    detail.stream = in;
    detail.event = event;
    detail.bytes = bytes;
    sink->detail(sink, &detail);
}

static void launch(uint32_t on, uint32_t in, int at_us, struct span span)
{
    sketch_call(&sketch, on, "cudaLaunchKernel", US(at_us, at_us + 4));
    sketch_kernel(&sketch, in, "work", span);
}

static void copy(const char *name, struct span call, uint32_t in, enum op_kind kind,
                 enum memory_kind memory, uint64_t bytes, struct span span)
{
    sketch_call(&sketch, thread, name, call);
    sketch_copy(&sketch, in, kind, memory, bytes, span);
}

static struct graph *graph(void)
{
    if (!model)
        model = model_new(sketch_finish(&sketch, &SELECT_ALL));
    return &model->graph;
}

static bool make_plan(int gpus, uint64_t gpu_bytes)
{
    plan_free(&plan);
    return plan_make(graph(), &(struct capacity){gpus, (uint64_t[]){gpu_bytes, gpu_bytes}, 8 * GIB},
                     &plan, &err);
}

/* What a pass asks of the GPU, between the waits for it that open and close every pass. */
static void expect_pass(const char *expected)
{
    struct stage stage;

    assert_true(make_plan(1, 8 * GIB));
    assert_true(stage_open(&stage, &backend, &plan, &err));
    fake.log[0] = '\0';
    assert_true(pass_run(&stage, &elapsed_ns, &err));
    stage_close(&stage);

    char *whole = text_format("wait all; %swait all; ", expected);
    assert_string_equal(strstr(fake.log, "wait all"), whole);
    free(whole);
}

static void copies_keep_their_size_memory_and_wait(void **state)
{
    (void)state;
    copy("cudaMemcpyAsync", US(0, 4), stream, OP_H2D, MEMORY_PINNED, 3000000, US(8, 70));
    copy("cudaMemcpy", US(10, 200), other_stream, OP_D2H, MEMORY_PINNED, 5000, US(190, 195));
    copy("cudaMemcpyAsync", US(210, 900), stream, OP_D2H, MEMORY_PAGEABLE, 7000000, US(215, 890));
    copy("cudaMemcpyAsync", US(910, 914), stream, OP_D2D, MEMORY_DEVICE, 9000001, US(918, 930));
    expect_pass("s1 pinned>device 3000000; s2 device>pinned 5000; wait s2; "
                "wait s1; s1 device>pageable 7000000; s1 device>device 9000001; ");
}

static void edits_reach_the_gpu(void **state)
{
    (void)state;
    copy("cudaMemcpyAsync", US(0, 500), stream, OP_H2D, MEMORY_PAGEABLE, 4000000, US(8, 510));
    launch(thread, stream, 502, US(512, 612));
    call_with(thread, "cudaStreamSynchronize", US(510, 616), stream, NONE, 0);
    launch(thread, other_stream, 620, US(628, 648));
    expect_pass("wait s1; s1 pageable>device 4000000; s1 kernel 100; wait s1; s2 kernel 20; ");

    graph()->tasks.items[0].host_memory = MEMORY_PINNED;
    graph()->steps.items[0].wait = WAIT_NONE;
    graph()->steps.items[2].flags |= STEP_REMOVED;
    array_push(&graph()->resizes, (struct resize){0, 5000000});
    array_push(&graph()->task_edges, (struct edge){1, 2, EDGE_KEEP_ORDER});
    expect_pass(
        "s3 pinned>device 5000000; s3 kernel 100; s3 records e1; s4 awaits e1; s4 kernel 20; ");
}

static void a_pageable_copy_keeps_the_recorded_pace(void **state)
{
    (void)state;
    copy("cudaMemcpyAsync", US(0, 30000), stream, OP_H2D, MEMORY_PAGEABLE, 4000000, US(90, 30010));
    expect_pass("wait s1; s1 pageable>device 4000000; ");
    assert_true(elapsed_ns > 29000000);
}

static void a_small_synchronous_upload_keeps_its_wait_and_its_cost(void **state)
{
    (void)state;
    launch(thread, stream, 0, US(8, 508));
    copy("cudaMemcpy", US(10, 512), stream, OP_H2D, MEMORY_PAGEABLE, 256, US(540, 541));
    copy("cudaMemcpy", US(550, 558), stream, OP_H2D, MEMORY_PAGEABLE, 64, US(590, 591));
    launch(thread, stream, 600, US(608, 908));
    copy("cudaMemcpy", US(610, 915), stream, OP_H2D, MEMORY_PAGEABLE, 32, US(912, 913));
    graph()->steps.items[2].issue_ns = 20e6F;
    expect_pass("s1 kernel 500; wait s1; s1 pageable>device 256; s1 pageable>device 64; "
                "s1 kernel 300; s1 pageable>device 32; wait s1; ");
    assert_true(elapsed_ns >= 20000000);
}

static void a_call_that_made_a_context_keeps_the_rest_of_its_time(void **state)
{
    (void)state;
    sketch_call(&sketch, thread, "cudaHostAlloc", US(0, 90000));
    sketch_call(&sketch, thread, "cuDevicePrimaryCtxRetain", US(5, 60005));
    launch(thread, stream, 90010, US(90018, 90118));
    expect_pass("context on 0; s1 kernel 100; ");
    assert_true(elapsed_ns >= 30000000);
}

static void a_task_that_goes_first_is_issued_first(void **state)
{
    (void)state;
    copy("cudaMemcpyAsync", US(0, 4), stream, OP_H2D, MEMORY_PINNED, 9000000, US(8, 200));
    copy("cudaMemcpyAsync", US(5, 9), other_stream, OP_H2D, MEMORY_PINNED, 100, US(202, 204));
    graph()->tasks.items[1].flags |= TASK_GOES_FIRST;
    expect_pass("s2 pinned>device 100; s1 pinned>device 9000000; ");
}

static void launches_folded_into_a_graph_are_one_launch(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++)
        launch(thread, stream, 10 * i, US(10 * i + 6, 10 * i + 8));
    for (int i = 0; i < 3; i++)
        graph()->tasks.items[i].flags |= TASK_IN_GRAPH;
    expect_pass("s1 graph of 3 nodes, 2 edges; s1 kernel 2; ");
}

/* The second thread has no delay, so only waiting for the first can put it in order. */
static void an_event_is_recorded_before_another_thread_awaits_it(void **state)
{
    (void)state;
    launch(thread, stream, 0, US(8, 508));
    call_with(thread, "cudaEventRecord", US(10, 12), stream, 7, 0);
    call_with(other_thread, "cudaStreamWaitEvent", US(20, 22), other_stream, 7, 0);
    launch(other_thread, other_stream, 24, US(512, 542));
    graph()->steps.items[0].gap_ns = 20e6F;
    expect_pass("s1 kernel 500; s1 records e1; s2 awaits e1; s2 kernel 30; ");
    assert_true(elapsed_ns >= 20000000);
}

static void threads_take_their_turns(void **state)
{
    (void)state;
    launch(thread, stream, 0, US(8, 408));
    call_with(thread, "cudaStreamSynchronize", US(6, 412), stream, NONE, 0);
    launch(other_thread, other_stream, 900, US(908, 938));
    graph()->steps.items[0].gap_ns = 20e6F;
    expect_pass("s1 kernel 400; wait s1; s2 kernel 30; ");
}

static void allocations_are_real_where_they_fit(void **state)
{
    (void)state;
    call_with(thread, "cudaMalloc", US(0, 90), NONE, NONE, 64 * MIB);
    launch(thread, stream, 100, US(108, 208));
    call_with(thread, "cudaFree", US(110, 260), NONE, NONE, 64 * MIB);
    call_with(thread, "cudaFreeHost", US(270, 400), NONE, NONE, MIB);
    expect_pass("allocate 67108864; s1 kernel 100; free device; free pinned; ");
    assert_null(plan.changes);

    assert_true(make_plan(1, 620 * MIB));
    assert_int_equal(plan.blocks.count, 0);
    assert_non_null(strstr(plan.changes, "allocations do not fit"));
}

static void a_context_is_created_unless_an_edit_took_it_out(void **state)
{
    (void)state;
    sketch_call(&sketch, thread, "cuCtxCreate", US(0, 90000));
    launch(thread, stream, 90010, US(90018, 90118));
    expect_pass("context on 0; s1 kernel 100; ");
    graph()->steps.items[0].issue_ns = graph()->steps.items[0].return_ns = 0;
    expect_pass("s3 kernel 100; ");
}

/* Contexts that exist slow the making of more, so a lane must not be there twice. The other thread
 * has no delay, so only waiting for the context can put its second launch in order. */
static void a_lane_is_opened_where_the_program_opened_it(void **state)
{
    uint32_t late = sketch_stream(&sketch, 1, 0, 2, 12);

    (void)state;
    launch(other_thread, stream, 0, US(8, 108));
    sketch_call(&sketch, thread, "cuCtxCreate", US(10, 90000));
    launch(other_thread, late, 90010, US(90018, 90038));
    launch(thread, late, 90110, US(90118, 90138));
    graph()->hand_offs.count = 0;
    graph()->steps.items[1].gap_ns = 20e6F;
    graph()->steps.items[2].gap_ns = 0;
    expect_pass("s1 kernel 100; context on 0; free stream; s3 kernel 20; s3 kernel 20; wait all; ");
    assert_int_equal(fake.contexts, 2);
}

static void a_stand_in_leaves_as_many_sms_idle_as_the_kernel_did(void **state)
{
    struct catalog *catalog = sketch.timeline->catalog;

    (void)state;
    launch(thread, stream, 0, US(8, 108));
    catalog->gpus.items[0].sm_count = 100;
    catalog->gpus.items[0].threads_per_sm = 2048;
    sketch.timeline->ops.items[0].shape =
        catalog_shape(catalog, &(struct shape){.grid = {1920, 1, 1}, .block = {256, 1, 1}});
    assert_true(make_plan(1, GIB));
    assert_int_equal(plan.ops.items[0].blocks, 0);
    assert_float_equal(plan.ops.items[0].idle_share, 1 - 19.2 / 20, 1e-4);
}

static void fewer_gpus_are_shared_and_named(void **state)
{
    (void)state;
    launch(thread, stream, 0, US(8, 108));
    launch(thread, sketch_stream(&sketch, 1, 5, 2, 12), 10, US(18, 118));
    sketch_stream(&sketch, 1, 6, 3, 13);
    assert_true(make_plan(2, GIB));
    assert_int_equal(plan.lanes.items[1].gpu, 1);
    assert_int_equal(plan.lanes.items[2].gpu, -1);
    assert_null(plan.changes);

    assert_true(make_plan(1, 2 * GIB));
    assert_int_equal(plan.lanes.items[1].gpu, 0);
    assert_non_null(strstr(plan.changes, "uses 2 GPUs and this machine has 1"));
}

static void what_cannot_run_is_refused(void **state)
{
    struct reexecution result;

    (void)state;
    copy("cudaMemcpyAsync", US(0, 4), stream, OP_H2D, MEMORY_PINNED, 3 * GIB, US(8, 60000));
    assert_false(make_plan(1, 2 * GIB));
    assert_non_null(strstr(err.message, "of GPU memory, and 2 GiB is available"));

    array_push(&graph()->resizes, (struct resize){0, UINT64_MAX});
    assert_false(make_plan(1, UINT64_MAX));
    assert_non_null(strstr(err.message, "of host memory"));

    assert_false(reexecute(graph(), 60000000, 50000000, &result, &err));
    assert_non_null(strstr(err.message, "the limit is 50"));
    reexecution_free(&result);

    sketch.timeline->catalog->lacks |= LACKS_COPY_SIZES;
    assert_false(make_plan(1, 8 * GIB));
    assert_non_null(strstr(err.message, "sizes of its copies"));
}

static void a_failing_gpu_gives_no_time(void **state)
{
    struct stage stage;

    (void)state;
    launch(thread, stream, 0, US(8, 108));
    assert_true(make_plan(1, GIB));
    assert_true(stage_open(&stage, &backend, &plan, &err));
    fake.failure = "out of memory";
    assert_false(pass_run(&stage, &elapsed_ns, &err));
    assert_string_equal(err.message, "CUDA failed: out of memory");
    stage_close(&stage);
}

static size_t occurrences(const char *text, const char *word)
{
    size_t count = 0;

    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

/* Threads that share streams and events in any way must neither deadlock nor lose a launch. */
static void any_run_finishes_with_every_kernel_issued(void **state)
{
    static const char *const names[] = {"cudaEventRecord", "cudaStreamWaitEvent",
                                        "cudaEventSynchronize", "cudaStreamSynchronize"};

    for (unsigned round = 1; round <= 30; round++) {
        unsigned seed = round;
        size_t kernels = 1;
        struct stage stage;

        launch(thread, stream, 0, US(5, 8));
        for (int i = 1, at_us = 10; i < 60; i++, at_us += rand_r(&seed) % 8 ? 10 : 150) {
            uint32_t on = sketch_thread(&sketch, 1, 1 + rand_r(&seed) % 4);
            uint32_t in =
                sketch_stream(&sketch, 1, 0, 1 + rand_r(&seed) % 2, 10 + rand_r(&seed) % 3);
            size_t choice = rand_r(&seed) % (2 * COUNT_OF(names));

            kernels += choice >= COUNT_OF(names);
            if (choice >= COUNT_OF(names))
                launch(on, in, at_us, US(at_us + 5, at_us + 8));
            else
                call_with(on, names[choice], US(at_us, at_us + 2), in, rand_r(&seed) % 3, 0);
        }
        assert_true(make_plan(1, 8 * GIB));
        assert_true(stage_open(&stage, &backend, &plan, &err));
        fake.log[0] = '\0';
        assert_true(pass_run(&stage, &elapsed_ns, &err));
        stage_close(&stage);
        assert_int_equal(occurrences(fake.log, "kernel"), kernels);
        end(state);
        begin(state);
    }
}

/* Calibration makes too many copies to write down. */
static void check_bounds(const struct backend_op *op, struct backend_stream *in)
{
    (void)in;
    if (op->kind == BACKEND_COPY) {
        assert_string_not_equal(kind_of(op->source, op->bytes), "OVERRUN");
        assert_string_not_equal(kind_of(op->destination, op->bytes), "OVERRUN");
    }
}

static void set_rate(struct catalog *catalog, enum calibration_kind kind, uint32_t gpu, double rate)
{
    array_each (entry, &catalog->machine_profile)
        if (entry->kind == kind && entry->gpu == gpu)
            entry->ns = (double)entry->bytes / rate;
}

static void calibration_covers_every_gpu_and_warns_of_weak_links(void **state)
{
    struct catalog *catalog = catalog_new();
    struct document document = {0};
    struct backend quiet = backend;

    (void)state;
    quiet.issue = check_bounds;
    assert_true(calibration_measure(&quiet, catalog, &err));
    assert_false(
        isnan(calibration_find_ns(catalog, CALIBRATION_PEER, 1, 0, CALIBRATION_LARGEST_BYTES)));
    assert_int_equal(catalog->machine_profile.count, 2 * (5 * 8 + 6));

    for (uint32_t index = 0; index < 2; index++) {
        struct gpu *gpu = &catalog->gpus.items[index];

        gpu->pcie_generation = gpu->pcie_max_generation = 4;
        gpu->pcie_max_width = 16;
        gpu->pcie_width = index == 0 ? 16 : 8;
        set_rate(catalog, CALIBRATION_PINNED_H2D, index, index == 0 ? 26 : 13);
        set_rate(catalog, CALIBRATION_PINNED_D2H, index, 13);
        set_rate(catalog, CALIBRATION_SHARED_H2D, index, 13);
    }
    calibration_summarize(catalog, &document);
    assert_non_null(strstr(document.blocks.items[0].text, "GPU 0 downloads at 13"));
    assert_string_equal(document.blocks.items[1].text,
                        "GPU 0's uploads slow down while GPU 1 uploads.");
    assert_non_null(
        strstr(document.blocks.items[2].text, "GPU 1 runs at PCIe 4 x8, but supports PCIe 4 x16"));
    assert_int_equal(document.blocks.items[3].kind, BLOCK_TABLE);
    document_free(&document);
    catalog_free(catalog);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(copies_keep_their_size_memory_and_wait),
        TEST(edits_reach_the_gpu),
        TEST(a_pageable_copy_keeps_the_recorded_pace),
        TEST(a_small_synchronous_upload_keeps_its_wait_and_its_cost),
        TEST(a_call_that_made_a_context_keeps_the_rest_of_its_time),
        TEST(a_task_that_goes_first_is_issued_first),
        TEST(launches_folded_into_a_graph_are_one_launch),
        TEST(an_event_is_recorded_before_another_thread_awaits_it),
        TEST(threads_take_their_turns),
        TEST(allocations_are_real_where_they_fit),
        TEST(a_context_is_created_unless_an_edit_took_it_out),
        TEST(a_lane_is_opened_where_the_program_opened_it),
        TEST(a_stand_in_leaves_as_many_sms_idle_as_the_kernel_did),
        TEST(fewer_gpus_are_shared_and_named),
        TEST(what_cannot_run_is_refused),
        TEST(a_failing_gpu_gives_no_time),
        TEST(any_run_finishes_with_every_kernel_issued),
        TEST(calibration_covers_every_gpu_and_warns_of_weak_links),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
