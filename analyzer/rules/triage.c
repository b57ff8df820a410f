#include "rules/triage.h"

#include <assert.h>

#include "base/parallel.h"
#include "base/search.h"
#include "rules/patterns.h"

/* A fix must save this share of its phase, and this much. */
#define MIN_SHARE 0.05
#define MIN_SAVING_NS 1000000
/* Outside the work phase it must also matter to the run as a whole. */
#define MIN_SHARE_OF_WINDOW 0.02

/* Two fixes remove the same stall if the lesser saves this share of the greater, and both together
 * add no more than the rest. */
#define SAME_STALL_SHARE 0.75

static int compare_instances(const void *left, const void *right)
{
    const struct instance *a = left, *b = right;
    if (a->step != b->step)
        return COMPARE(a->step, b->step);
    return a->task != b->task ? COMPARE(a->task, b->task)
                              : COMPARE(a->span.start_ns, b->span.start_ns);
}

static void sort_instances(instance_list *found)
{
    for (size_t i = 1; i < found->count; i++) {
        if (compare_instances(&found->items[i - 1], &found->items[i]) > 0) {
            array_sort(found, compare_instances);
            return;
        }
    }
}

static int64_t phase_length_ns(const struct model *model, enum phase phase)
{
    const struct phases *phases = &model->timeline->phases;
    const int64_t bounds_ns[] = {0, model_window_time(model, phases->work_start_ns),
                                 model_window_time(model, phases->work_end_ns),
                                 model->timeline->wall_ns};
    return bounds_ns[phase + 1] - bounds_ns[phase];
}

static void add_candidate(struct triage *triage, const struct rule *rule,
                          struct instances instances, bool whole_window)
{
    const struct model *model = triage->model;
    span_set stalls = {0};
    int64_t by_phase_ns[PHASE_COUNT] = {0};
    array_each (instance, &instances) {
        array_push(&stalls, instance->span);
        by_phase_ns[model_step_phase(model, instance->step)] +=
            1 + instance->span.end_ns - instance->span.start_ns;
    }
    spans_normalize(&stalls);
    array_trim(&stalls);
    struct candidate candidate = {.rule = rule, .instances = instances, .stalls = stalls};
    array_each (span, &stalls)
        candidate.stall_ns += model_length_ns(model, span->start_ns, span->end_ns);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (by_phase_ns[phase] > by_phase_ns[candidate.phase])
            candidate.phase = phase;
    int64_t length_ns =
        whole_window ? model->timeline->wall_ns : phase_length_ns(model, candidate.phase);
    candidate.threshold_ns = max_ns(MIN_SAVING_NS, (int64_t)(MIN_SHARE * (double)length_ns));
    if (candidate.phase != PHASE_WORK)
        candidate.threshold_ns =
            max_ns(candidate.threshold_ns,
                   (int64_t)(MIN_SHARE_OF_WINDOW * (double)model->timeline->wall_ns));
    assert(triage->candidates.count < 64);
    array_push(&triage->candidates, candidate);
}

/* A named range is what the user means by the work, so it is not split by phase. */
static void add_candidates(struct triage *triage, const struct rule *rule,
                           const instance_list *found)
{
    const struct model *model = triage->model;
    bool ranged = model->timeline->selection.range;
    size_t first = 0, end = found->count;
    for (enum phase phase = 0; first < found->count; phase++, first = end) {
        if (!ranged && !rule->edits_everywhere && !rule->ranked_by_stall)
            SEARCH_FIRST(end, found->count,
                         end < first || model_step_phase(model, found->items[end].step) <= phase);
        if (first < end)
            add_candidate(triage, rule, (struct instances){found->items + first, end - first},
                          ranged);
    }
}

struct matching {
    struct triage *triage;
    struct scene scene;
};

static void replay_whole_run(void *context)
{
    struct triage *triage = ((struct matching *)context)->triage;
    forecaster_open(&triage->forecaster, triage->model);
}

static void match_rule(void *context, size_t worker, size_t index)
{
    (void)worker;
    const struct matching *matching = context;
    struct triage *triage = matching->triage;
    if (rules[index]->needs & triage->model->timeline->catalog->lacks)
        return;
    rules[index]->match(&matching->scene, &triage->matches.items[index]);
    array_trim(&triage->matches.items[index]);
    sort_instances(&triage->matches.items[index]);
}

static bool take_matches(void *context, size_t worker, size_t index)
{
    (void)worker;
    struct triage *triage = ((struct matching *)context)->triage;
    add_candidates(triage, rules[index], &triage->matches.items[index]);
    return true;
}

/* Two at a time: more would not outrun the replay, and each needs memory. */
static void match_rules(void *context)
{
    struct matching *matching = context;
    const struct triage *triage = matching->triage;
    patterns_find_bounces(triage->model, &matching->scene.bounces);
    matching->scene.host_faults = patterns_find_host_faults(triage->model);
    parallel_in_order(triage->matches.count, 2, matching, match_rule, take_matches);
}

struct triage *triage_new(const struct timeline *timeline)
{
    struct triage *triage = memory_zeroed(1, sizeof *triage);
    triage->model = model_new(timeline);
    for (size_t i = 0; rules[i]; i++)
        array_push(&triage->matches, (instance_list){0});
    struct matching matching = {triage, {.model = triage->model}};
    parallel_both(&matching, replay_whole_run, match_rules);
    array_free(&matching.scene.bounces);
    patterns_free_by_process(triage->model, matching.scene.host_faults);
    return triage;
}

void triage_free(struct triage *triage)
{
    if (!triage)
        return;
    array_each (found, &triage->matches)
        array_free(found);
    array_free(&triage->matches);
    array_each (candidate, &triage->candidates)
        array_free(&candidate->stalls);
    array_free(&triage->candidates);
    forecaster_close(&triage->forecaster);
    model_free(triage->model);
    free(triage);
}

fix_set triage_cause(const struct triage *triage, const char *cause)
{
    fix_set set = 0;
    for (size_t i = 0; i < triage->candidates.count; i++)
        if (strcmp(triage->candidates.items[i].rule->cause, cause) == 0)
            set |= fix_bit(i);
    return set;
}

static struct instances instances_in(const struct candidate *candidate, uint32_t first_step,
                                     size_t end_step)
{
    const struct instance *items = candidate->instances.items;
    size_t first = 0, end = candidate->instances.count;
    if (!candidate->rule->edits_everywhere) {
        SEARCH_FIRST(first, end, items[first].step + MAX_INSTANCE_STEPS < first_step);
        SEARCH_FIRST(end, candidate->instances.count, items[end].step < end_step);
    }
    return (struct instances){items + first, end - first};
}

void triage_apply(struct editor *editor, const void *context)
{
    const struct fixes *fixes = context;
    for (size_t i = 0; i < fixes->triage->candidates.count; i++) {
        const struct candidate *candidate = &fixes->triage->candidates.items[i];
        struct instances instances = instances_in(candidate, editor->first_step,
                                                  editor->first_step + editor->graph.steps.count);
        if (fixes->set & fix_bit(i) && instances.count)
            candidate->rule->edit(editor, instances);
    }
}

static uint64_t fixes_that_touch(const void *context, uint32_t first, uint32_t end)
{
    const struct fixes *fixes = context;
    fix_set touching = 0;
    for (size_t i = 0; i < fixes->triage->candidates.count; i++)
        if (fixes->set & fix_bit(i) &&
            instances_in(&fixes->triage->candidates.items[i], first, end).count)
            touching |= fix_bit(i);
    return touching;
}

struct change triage_change(const struct fixes *fixes)
{
    return (struct change){triage_apply, fixes, fixes_that_touch};
}

/* One round of pricing: what each open candidate saves on top of the fixes chosen so far. */
struct round {
    const struct triage *triage;
    fix_set chosen, open;
    int64_t before_ns;
    int64_t saved_ns[64];
};

static int64_t time_with(const struct triage *triage, fix_set set)
{
    struct fixes fixes = {triage, set};
    return forecast_time(&triage->forecaster, triage_change(&fixes), OUTLOOK_LIKELY);
}

/* By itself, no edit saves much more than its instances stalled. After another fix it may: a wait
 * that found its work done can become the one that blocks. */
static void price_candidate(void *context, size_t worker, size_t index)
{
    (void)worker;
    struct round *round = context;
    const struct candidate *candidate = &round->triage->candidates.items[index];
    bool could_pay = round->chosen || candidate->stall_ns * 2 >= candidate->threshold_ns;
    if (round->open & fix_bit(index) && could_pay)
        round->saved_ns[index] =
            round->before_ns - time_with(round->triage, round->chosen | fix_bit(index));
}

/* The open candidate that saves most among those that save enough, or the count if none does. */
static size_t price_round(struct round *round)
{
    const struct triage *triage = round->triage;
    size_t count = triage->candidates.count, best = count;
    round->before_ns = time_with(triage, round->chosen);
    parallel_each(count, round, price_candidate);
    for (size_t i = 0; i < count; i++)
        if (round->open & fix_bit(i) &&
            round->saved_ns[i] >= triage->candidates.items[i].threshold_ns &&
            (best == count || round->saved_ns[i] > round->saved_ns[best]))
            best = i;
    return best;
}

static bool stall_together(const struct candidate *a, const struct candidate *b)
{
    span_set both = spans_intersect(&a->stalls, &b->stalls);
    int64_t both_ns = spans_total_ns(&both);
    array_free(&both);
    return 2 * both_ns >= min_ns(a->stall_ns, b->stall_ns);
}

static fix_set same_stall_as(const struct round *round, size_t best)
{
    const struct candidate *candidates = round->triage->candidates.items;
    double best_ns = (double)round->saved_ns[best];
    fix_set same = fix_bit(best);
    for (size_t i = 0; i < round->triage->candidates.count; i++) {
        if (i == best || !(round->open & fix_bit(i)) ||
            candidates[i].rule == candidates[best].rule ||
            (double)round->saved_ns[i] < SAME_STALL_SHARE * best_ns ||
            round->saved_ns[i] < candidates[i].threshold_ns ||
            !stall_together(&candidates[i], &candidates[best]))
            continue;
        int64_t both_ns =
            round->before_ns - time_with(round->triage, round->chosen | fix_bit(best) | fix_bit(i));
        if ((double)both_ns <= (2 - SAME_STALL_SHARE) * best_ns)
            same |= fix_bit(i);
    }
    return same;
}

/* Takes as findings those that need no saving, and returns the rest. */
static fix_set settle_by_stall(struct triage *triage)
{
    fix_set open = 0;
    for (size_t i = 0; i < triage->candidates.count; i++) {
        const struct candidate *candidate = &triage->candidates.items[i];
        if (!candidate->rule->ranked_by_stall)
            open |= fix_bit(i);
        else if (candidate->stall_ns >= candidate->threshold_ns)
            triage->findings |= fix_bit(i);
    }
    return open;
}

/* It pays by itself and stalls elsewhere than any finding, though their fixes would hide it. */
static bool is_a_fault_of_its_own(const struct triage *triage, size_t index)
{
    const struct candidate *candidates = triage->candidates.items;
    for (size_t i = 0; i < triage->candidates.count; i++)
        if (triage->findings & fix_bit(i) && stall_together(&candidates[i], &candidates[index]))
            return false;
    return candidates[index].alone_ns >= candidates[index].threshold_ns;
}

/* Savings overlap and faults mask each other, so the best fix is applied and the rest repriced. */
void triage_choose(struct triage *triage)
{
    struct round round = {.triage = triage, .open = settle_by_stall(triage)};
    for (size_t best; round.open && (best = price_round(&round)) < triage->candidates.count;) {
        for (size_t i = 0; i < triage->candidates.count && !round.chosen; i++)
            triage->candidates.items[i].alone_ns = round.saved_ns[i];
        fix_set same = same_stall_as(&round, best);
        size_t index = (size_t)__builtin_ctzll(same);
        struct candidate *leader = &triage->candidates.items[index];
        leader->alternatives = same & ~fix_bit(index);
        leader->after = leader->alone_ns < leader->threshold_ns ? round.chosen : 0;
        round.chosen |= fix_bit(index);
        round.open &= ~same;
    }
    triage->findings |= round.chosen;
    for (size_t i = 0; i < triage->candidates.count; i++)
        if (round.open & fix_bit(i) && is_a_fault_of_its_own(triage, i))
            triage->findings |= fix_bit(i);
}
