/* Properties of the simulator on seeded random runs, and checks that it does not cheat. */
#include "formats/trace.h"
#include "replay/forecast.h"
#include "replay/predicted.h"
#include "replay/simulate.h"
#include "support/verdicts.h"

enum {
    RUNS = 200,
    ACTIONS = 120,
    EVENTS = 4,
    MAX_THREADS = 3
};

static uint32_t pick(unsigned *seed, uint32_t count)
{
    return (uint32_t)rand_r(seed) % count;
}

static void act(struct story *story, unsigned *seed, uint32_t stream)
{
    enum op_kind direction = pick(seed, 2) ? OP_H2D : OP_D2H;
    uint64_t bytes = UINT64_C(1) << (8 + pick(seed, 17));
    switch (pick(seed, 12)) {
    case 0:
        story_record(story, stream, pick(seed, EVENTS));
        break;
    case 1:
        story_await(story, stream, pick(seed, EVENTS));
        break;
    case 2:
        story_sync(story, stream);
        break;
    case 3:
        story_pause(story, pick(seed, 500) * US);
        break;
    case 4:
        story_copy(story, stream, direction, MEMORY_PAGEABLE, bytes);
        break;
    case 5:
    case 6:
    case 7:
        story_copy(story, stream, direction, MEMORY_PINNED, bytes);
        break;
    default:
        story_launch(story, stream, (1 + pick(seed, 800)) * US);
    }
}

/* The thread that is furthest behind acts next, so that calls are made in the order of time. */
static struct timeline *random_run(unsigned seed, bool one_stream)
{
    uint32_t gpus = one_stream ? 1 : 1 + pick(&seed, 4), streams = gpus;
    uint32_t threads = one_stream ? 1 : 1 + pick(&seed, MAX_THREADS);
    struct story story = story_new(gpus, 1 + pick(&seed, 2));
    for (uint32_t extra = one_stream ? 0 : pick(&seed, 12); extra > 0; extra--, streams++)
        story_add_stream(&story, pick(&seed, gpus),
                         pick(&seed, 2) ? STREAM_BLOCKING : STREAM_NON_BLOCKING);
    for (uint32_t i = 1; i < threads; i++)
        story_add_thread(&story, i);
    story_launch(&story, 0, US);
    for (int i = 0; i < ACTIONS; i++) {
        for (uint32_t thread = 0; thread < threads; thread++)
            if (story.now_ns[thread] < story_now(&story))
                story.thread = thread;
        act(&story, &seed, pick(&seed, streams));
    }
    story_drain_all(&story);
    return story_finish(&story);
}

static bool must_follow(const struct graph *graph, uint32_t earlier, uint32_t later)
{
    const struct task *a = &graph->tasks.items[earlier], *b = &graph->tasks.items[later];
    const struct graph_stream *first = &graph->streams.items[a->stream],
                              *second = &graph->streams.items[b->stream];
    bool fenced = first->lane == second->lane &&
                  ((first->kind == STREAM_LEGACY && second->kind == STREAM_BLOCKING) ||
                   (first->kind == STREAM_BLOCKING && second->kind == STREAM_LEGACY));
    return a->stream == b->stream || fenced || (b->kind == TASK_AWAIT && b->awaited == earlier);
}

static void assert_order_kept(const struct graph *graph, const struct schedule *schedule)
{
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.items[i];
        assert_true(schedule->tasks[i].start_ns >= schedule->steps[task->step].start_ns);
        assert_true(schedule->tasks[i].end_ns + 2 >=
                    schedule->tasks[i].start_ns + (int64_t)task->work_ns);
        for (uint32_t earlier = 0; earlier < i; earlier++)
            if (must_follow(graph, earlier, i))
                assert_true(schedule->tasks[i].start_ns >= schedule->tasks[earlier].end_ns);
        for (uint32_t step = task->step; step < graph->steps.count; step++)
            if (graph->steps.items[step].wait == WAIT_STREAM &&
                graph->steps.items[step].target == task->stream)
                assert_true(schedule->steps[step].end_ns >= schedule->tasks[i].end_ns);
    }
}

static void test_nothing_starts_before_what_it_depends_on(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < RUNS; seed++) {
        struct timeline *timeline = random_run(seed, false);
        struct model *model = model_new(timeline);
        struct editor editor;
        struct schedule schedule;
        editor_open(&editor, model, seed % OUTLOOK_COUNT, 0, (uint32_t)model->graph.steps.count);
        edit_scale_kernels(&editor, 0.25 * (1 + seed % 8));
        int64_t total_ns = simulate(&editor.graph, &editor.machine, &schedule);
        assert_order_kept(&editor.graph, &schedule);
        assert_int_equal(simulate(&editor.graph, &editor.machine, NULL), total_ns);
        schedule_free(&schedule);
        editor_close(&editor);
        model_free(model);
        timeline_free(timeline);
    }
}

/* The simulator stops such threads now and then, which must not make their work late. */
static void test_threads_that_never_wait_keep_their_pace(void **state)
{
    (void)state;
    struct story story = story_new(1, 1);
    uint32_t streams[] = {story_add_stream(&story, 0, STREAM_NON_BLOCKING),
                          story_add_stream(&story, 0, STREAM_NON_BLOCKING)};
    story_add_thread(&story, 1);
    for (uint32_t i = 0; i < 2000; i++) {
        story.thread = story.now_ns[1] < story.now_ns[0];
        story_copy(&story, streams[story.thread], OP_H2D, MEMORY_PINNED, 65536);
        story_pause(&story, (story.thread ? 70 : 20) * US);
    }
    struct timeline *timeline = story_finish(&story);
    struct model *model = model_new(timeline);
    struct schedule schedule;
    simulate(&model->graph, &model->machine, &schedule);
    assert_order_kept(&model->graph, &schedule);
    for (uint32_t i = 0; i < model->graph.tasks.count; i++)
        assert_true(llabs(schedule.tasks[i].start_ns - model_op(model, i)->start_ns) < 20 * US);
    schedule_free(&schedule);
    model_free(model);
    timeline_free(timeline);
}

static void test_the_path_sums_to_the_window_and_prices_are_ordered(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < RUNS; seed++) {
        struct timeline *timeline = random_run(seed, false);
        struct diagnosis *diagnosis = diagnosis_new(timeline);
        int64_t sum_ns = 0;
        for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++) {
            assert_true(diagnosis->path.ns[kind] >= 0);
            sum_ns += diagnosis->path.ns[kind];
        }
        assert_int_equal(sum_ns, timeline->wall_ns);
        array_each (finding, &diagnosis->findings)
            assert_in_range(finding->saving.likely_ns, finding->saving.low_ns,
                            finding->saving.high_ns);
        diagnosis_free(diagnosis);
        timeline_free(timeline);
    }
}

static int64_t replay_with(const struct model *model, double kernel_scale, double link_rate)
{
    struct editor editor;
    editor_open(&editor, model, OUTLOOK_LIKELY, 0, (uint32_t)model->graph.steps.count);
    edit_scale_kernels(&editor, kernel_scale);
    edit_set_link_rate(&editor, link_rate);
    int64_t total_ns = simulate(&editor.graph, &editor.machine, NULL);
    editor_close(&editor);
    return total_ns;
}

static void test_slower_hardware_never_shortens_one_stream(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < RUNS; seed++) {
        struct timeline *timeline = random_run(seed, true);
        struct model *model = model_new(timeline);
        assert_near(simulate(&model->graph, &model->machine, NULL), timeline->wall_ns, 0.01);
        for (int i = 1; i < 4; i++) {
            assert_true(replay_with(model, 0.6 * (i + 1), 12) >= replay_with(model, 0.6 * i, 12));
            assert_true(replay_with(model, 1, 3.0 * i) >= replay_with(model, 1, 3.0 * (i + 1)));
        }
        model_free(model);
        timeline_free(timeline);
    }
}

static void test_a_predicted_run_reads_back_at_its_predicted_length(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < RUNS; seed += 10) {
        struct timeline *timeline = random_run(seed, false), *predicted = timeline_new();
        struct model *model = model_new(timeline);
        struct editor editor;
        struct error err;
        forecast_graph(model, (struct change){0}, &editor);
        edit_scale_kernels(&editor, 2);
        predicted_emit(&editor, timeline_sink(predicted));
        assert_true(timeline_finish(predicted, &timeline->selection, &err));
        assert_near(predicted->wall_ns, simulate(&editor.graph, &editor.machine, NULL), 0.001);
        assert_int_equal(predicted->ops.count, timeline->ops.count);
        assert_int_equal(predicted->catalog->origin, ORIGIN_PREDICTED);
        editor_close(&editor);
        model_free(model);
        timeline_free(predicted);
        timeline_free(timeline);
    }
}

static void double_kernels(struct editor *editor, const void *context)
{
    (void)context;
    edit_scale_kernels(editor, 2);
}

/* Its one long kernel is a tiny share of the steps, and must not be lost in the sample. */
static void test_a_long_run_is_priced_from_a_sample(void **state)
{
    (void)state;
    enum {
        ROUNDS = 150000
    };
    struct story story = story_new(1, 1);
    for (int i = 0; i < ROUNDS; i++) {
        story_launch(&story, 0, i == 77777 ? 1000 * MS : (10 + i / 10000) * US);
        story_sync(&story, 0);
    }
    struct timeline *timeline = story_finish(&story);
    struct model *model = model_new(timeline);
    struct forecaster forecaster;
    forecaster_open(&forecaster, model);
    assert_in_range(forecaster.parts.count, 2, 16);
    assert_near(
        forecast_time(&forecaster, (struct change){.apply = double_kernels}, OUTLOOK_LIKELY),
        replay_with(model, 2, 12), 0.01);
    forecaster_close(&forecaster);
    model_free(model);
    timeline_free(timeline);
}

/* Undoing a real fix must bring back the real fault's time, which no stored delay could give. */
static void test_reversing_a_fix(void **state)
{
    (void)state;
    struct selection selection = SELECT_ALL;
    selection.range = "timed";
    struct timeline *timeline;
    struct error err;
    assert_true(trace_open(TEST_DATA "/nullstream-fixed.sqlite.gz", &selection, &timeline, &err));
    struct model *model = model_new(timeline);
    array_each (stream, &model->graph.streams)
        if (stream->kind == STREAM_NON_BLOCKING)
            stream->kind = STREAM_BLOCKING;
    assert_near(simulate(&model->graph, &model->machine, NULL), 16710 * US, 0.04);
    model_free(model);
    timeline_free(timeline);
}

static void launch_at(struct sketch *sketch, uint32_t stream, int64_t call_ns, struct span span)
{
    sketch_call(sketch, sketch_thread(sketch, 1, 1), "cudaLaunchKernel",
                (struct span){call_ns, call_ns + 3 * US});
    sketch_kernel(sketch, stream, "work", span);
}

/* Each kernel starts 2 us after its call, which ends just before the previous kernel does. */
static void test_a_slow_host_is_not_taken_for_a_pause_between_kernels(void **state)
{
    (void)state;
    struct sketch sketch = sketch_new();
    uint32_t stream = sketch_stream(&sketch, 1, 0, 1, 10);
    for (int64_t i = 0, at_ns = 0; i < 100; i++, at_ns += i == 50 ? 3300 : 4400)
        launch_at(&sketch, stream, at_ns, (struct span){at_ns + 5000, at_ns + 7500});
    struct timeline *timeline = sketch_finish(&sketch, &SELECT_ALL);
    struct model *model = model_new(timeline);
    assert_int_equal(model->machine.latency_ns[LATENCY_KERNEL][LATENCY_KERNEL], 800);
    assert_near(simulate(&model->graph, &model->machine, NULL), timeline->wall_ns, 0.01);
    model_free(model);
    timeline_free(timeline);
}

/* Two lanes on one GPU of 100 SMs, and a kernel of 2,000 blocks for each span. */
static struct timeline *two_lanes(const struct span *spans, const uint32_t *lanes, uint32_t count)
{
    struct sketch sketch = sketch_new();
    struct catalog *catalog = sketch.timeline->catalog;
    struct shape shape = {.grid = {2000, 1, 1}, .block = {256, 1, 1}};
    for (uint32_t i = 0; i < count; i++) {
        launch_at(&sketch, sketch_stream(&sketch, 1, 0, 1 + lanes[i], 10 + i),
                  spans[i].start_ns - 5 * US, spans[i]);
        array_last(&sketch.timeline->ops)->shape = catalog_shape(catalog, &shape);
    }
    catalog->gpus.items[0].sm_count = 100;
    return sketch_finish(&sketch, &SELECT_ALL);
}

static void test_a_switched_out_kernel_does_no_work(void **state)
{
    (void)state;
    const struct span spans[] = {{10 * US, 1040 * US}, {20 * US, 620 * US}, {520 * US, 1020 * US}};
    struct timeline *timeline = two_lanes(spans, (uint32_t[]){0, 1, 1}, COUNT_OF(spans));
    struct model *model = model_new(timeline);
    const int64_t work_ns[] = {30 * US, 600 * US, 400 * US};
    for (size_t i = 0; i < COUNT_OF(spans); i++)
        assert_near((int64_t)model->graph.tasks.items[i].work_ns, work_ns[i], 0.001);
    model_free(model);
    timeline_free(timeline);
}

static void test_kernels_that_come_to_share_a_gpu_pay_for_the_switches(void **state)
{
    (void)state;
    const struct span spans[] = {{10 * US, 21 * MS}, {50 * MS, 71 * MS}};
    struct timeline *timeline = two_lanes(spans, (uint32_t[]){0, 1}, COUNT_OF(spans));
    struct model *model = model_new(timeline);
    model->graph.steps.items[1].gap_ns = 0;
    assert_near(simulate(&model->graph, &model->machine, NULL),
                42 * MS + 20 * (int64_t)PREEMPTION_NS, 0.01);
    model_free(model);
    timeline_free(timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nothing_starts_before_what_it_depends_on),
        cmocka_unit_test(test_threads_that_never_wait_keep_their_pace),
        cmocka_unit_test(test_the_path_sums_to_the_window_and_prices_are_ordered),
        cmocka_unit_test(test_slower_hardware_never_shortens_one_stream),
        cmocka_unit_test(test_a_predicted_run_reads_back_at_its_predicted_length),
        cmocka_unit_test(test_a_long_run_is_priced_from_a_sample),
        cmocka_unit_test(test_reversing_a_fix),
        cmocka_unit_test(test_a_slow_host_is_not_taken_for_a_pause_between_kernels),
        cmocka_unit_test(test_a_switched_out_kernel_does_no_work),
        cmocka_unit_test(test_kernels_that_come_to_share_a_gpu_pay_for_the_switches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
