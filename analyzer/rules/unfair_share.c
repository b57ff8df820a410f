/* Lanes wanted one link at once, and one of them got a small part of it. */
#include <math.h>

#include "measure/sharing.h"
#include "rules/words.h"
#include "timeline/labels.h"

#define UNFAIR_RATIO 3
enum {
    MIN_DELAY_NS = 500000,
    MAX_LINES = 4,
    SHORT_COPY_NS = 500000
};

/* Time that the slowest lane would have saved with an even share. */
static double starved_delay_ns(const struct contention *contention)
{
    const struct share *starved = array_last(&contention->shares);
    double total_rate = 0;
    array_each (share, &contention->shares)
        total_rate += share->rate;
    bool unfair =
        total_rate > 0 && contention->shares.items[0].rate >= UNFAIR_RATIO * starved->rate;
    double even_rate = total_rate / (double)contention->shares.count;
    return unfair ? (double)starved->contended_ns - starved->bytes / even_rate : 0;
}

static bool is_member(const struct shared_link *link, uint32_t lane)
{
    array_each (share, &link->whole.shares)
        if (share->lane == lane)
            return true;
    return false;
}

/* Every contended copy is an instance, for the edit; only the starved lane's have a stall. `amount`
 * says that the link is a shared port. */
static void add_copies(const struct model *model, const struct shared_link *link,
                       instance_list *found)
{
    uint32_t starved = array_last(&link->whole.shares)->lane;
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        const struct task *task = task_at(model, i);
        if (!task_crosses_link(task) || task_direction(task) != link->direction ||
            !task_is_own_op(model, i) || !is_member(link, graph_lane(&model->graph, task)))
            continue;
        struct instance instance = instance_of_task(model, i, NONE);
        instance.span.start_ns = model_ready_ns(model, task->op);
        instance.amount = link->gpu == NONE;
        if (!spans_touch(&link->contended, instance.span.start_ns, instance.span.end_ns))
            continue;
        if (graph_lane(&model->graph, task) != starved)
            instance.span.end_ns = instance.span.start_ns;
        array_push(found, instance);
    }
}

static void match(const struct scene *scene, instance_list *found)
{
    struct sharing sharing;
    sharing_measure(scene->model, &sharing);
    array_each (link, &sharing.links)
        if (starved_delay_ns(&link->whole) >= MIN_DELAY_NS)
            add_copies(scene->model, link, found);
    sharing_free(&sharing);
}

/* The simulator shares a port evenly once no copy carries its old share in its work. On one GPU,
 * a short copy no longer sits out the other lane's time slice. */
static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        struct task *task = edit_task(editor, instance->task);
        if (!task || !task_crosses_link(task))
            continue;
        if (instance->amount > 0 && task->host_memory == MEMORY_PINNED) {
            task->work_ns = edit_copy_ns(model_op(editor->model, instance->task)->bytes,
                                         edit_link_rate(editor, task));
        } else if (instance->span.end_ns > instance->span.start_ns &&
                   task->work_ns < SHORT_COPY_NS) {
            task->flags |= TASK_GOES_FIRST;
            task->work_ns *= 2;
        }
    }
}

static void add_share_line(const struct catalog *catalog, const struct share *share,
                           struct finding *finding)
{
    char *lane = label_lane(catalog, share->lane);
    int64_t copies = max_ns(1, (int64_t)share->copies);
    array_push(&finding->evidence,
               text_format("%s: %s (%s), %llu x %s, each waiting %s to run for %s", lane,
                           text_rate(share->rate).text, text_percent(share->fraction).text,
                           (unsigned long long)share->copies,
                           text_bytes(share->copy_bytes / (uint64_t)copies).text,
                           text_duration(share->wait_ns / copies).text,
                           text_duration(share->run_ns / copies).text));
    free(lane);
}

static void describe_link(const struct catalog *catalog, const struct shared_link *link,
                          struct finding *finding)
{
    const struct contention *whole = &link->whole;
    const struct share *best = whole->shares.items, *starved = array_last(&whole->shares);
    char *winner = label_lane(catalog, best->lane), *loser = label_lane(catalog, starved->lane);
    finding->title = starved->rate > 0 ? text_format("one lane gets %.0f times another's share",
                                                     best->rate / starved->rate)
                                       : text_format("one lane gets none of the link");
    finding->summary = text_format(
        "%zu lanes wanted the %s %s at once for %s, and it was busy for %s of that. With an even "
        "share, %s would have waited %s less.",
        whole->shares.count, link->direction == DIRECTION_H2D ? "H2D" : "D2H",
        link->gpu == NONE ? "upstream port" : "link", text_duration(whole->contended_ns).text,
        text_percent((double)whole->busy_ns / (double)whole->contended_ns).text, loser,
        text_duration(llround(starved_delay_ns(whole))).text);
    for (size_t i = 0; i < whole->shares.count; i++)
        if (i + 1 < MAX_LINES || i + 1 == whole->shares.count)
            add_share_line(catalog, &whole->shares.items[i], finding);
    finding->fix = text_format("Queue larger copies, or more for each wait, on %s; or pace %s.",
                               loser, winner);
    free(winner);
    free(loser);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    (void)instances;
    struct sharing sharing;
    sharing_measure(model, &sharing);
    const struct shared_link *worst = sharing.links.items;
    array_each (link, &sharing.links)
        if (starved_delay_ns(&link->whole) > starved_delay_ns(&worst->whole))
            worst = link;
    finding->symptom = SYMPTOM_LOPSIDED;
    describe_link(model->timeline->catalog, worst, finding);
    finding->assumption =
        text_format("On a full link this moves bandwidth from one lane to another; it adds none.");
    sharing_free(&sharing);
}

const struct rule unfair_share_rule = {
    .cause = "unfair-share",
    .needs = LACKS_COPY_SIZES,
    .match = match,
    .edit = edit,
    .describe = describe,
    .ranked_by_stall = true,
};
