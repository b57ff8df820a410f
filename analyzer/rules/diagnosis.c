#include "rules/diagnosis.h"

#include "base/parallel.h"
#include "rules/place.h"
#include "rules/triage.h"

static const char *symptom_heading(const char *symptom)
{
    static const char *const headings[][2] = {
        {SYMPTOM_SERIALIZED, "Serialized H2D copies"}, {SYMPTOM_LOPSIDED, "Lopsided bandwidth"},
        {SYMPTOM_INIT_STALL, "Initialization stall"},  {SYMPTOM_LOST_OVERLAP, "Lost overlap"},
        {SYMPTOM_SLOW_TRANSFER, "Slow transfer"},      {SYMPTOM_IMBALANCE, "Imbalance"},
    };
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        if (strcmp(symptom, headings[i][0]) == 0)
            return headings[i][1];
    return symptom;
}

static const char *reason_for(unsigned lacks)
{
    static const struct {
        enum lack lack;
        const char *reason;
    } reasons[] = {
        {LACKS_COPY_SIZES, "the trace has no copy sizes"},
        {LACKS_MEMORY_KINDS, "the trace has no memory kinds"},
        {LACKS_STREAM_KINDS, "the trace has no stream flags"},
        {LACKS_STARTUP, "start-up was not recorded"},
        {LACKS_MIGRATIONS, "page migrations were not recorded"},
        {LACKS_COMMON_CLOCK, "the hosts share no clock"},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (lacks & reasons[i].lack)
            return reasons[i].reason;
    return NULL;
}

static struct prediction saving_of(const struct triage *triage, fix_set base, fix_set set)
{
    struct fixes before = {triage, base}, after = {triage, base | set};
    return forecast_saving(&triage->forecaster, triage_change(&before), triage_change(&after));
}

/* Of the fixes chosen before a candidate, the first that makes it pay; else all of them. */
static fix_set enabling_fixes(const struct triage *triage, size_t index)
{
    const struct candidate *candidate = &triage->candidates.items[index];
    for (size_t i = 0; i < triage->candidates.count; i++)
        if (candidate->after & fix_bit(i) && candidate->after != fix_bit(i) &&
            saving_of(triage, fix_bit(i), fix_bit(index)).likely_ns >= candidate->threshold_ns)
            return fix_bit(i);
    return candidate->after;
}

static struct finding make_finding(const struct triage *triage, size_t index, bool priced)
{
    const struct candidate *candidates = triage->candidates.items, *candidate = &candidates[index];
    struct finding finding = {.cause = candidate->rule->cause,
                              .phase = candidate->phase,
                              .priced = priced,
                              .stall_ns = candidate->stall_ns,
                              .instances = candidate->instances.count};
    candidate->rule->describe(triage->model, candidate->instances, &finding);
    char *title = text_format("%s: %s", symptom_heading(finding.symptom), finding.title);
    free(finding.title);
    finding.title = title;
    place_finding(triage->model, candidate->instances, &finding);
    fix_set after = enabling_fixes(triage, index);
    if (after)
        finding.after = candidates[__builtin_ctzll(after)].rule->cause;
    if (priced)
        finding.saving = saving_of(triage, after, fix_bit(index));
    for (size_t i = 0; i < triage->candidates.count; i++)
        if (candidate->alternatives & fix_bit(i))
            array_push(&finding.alternatives, candidates[i].rule->cause);
    return finding;
}

static int64_t rank_of(const struct finding *finding)
{
    bool by_stall = !finding->priced;
    for (size_t i = 0; rules[i]; i++)
        by_stall |= rules[i]->ranked_by_stall && rules[i]->cause == finding->cause;
    return by_stall ? finding->stall_ns : finding->saving.likely_ns;
}

/* A fix that pays only after another comes after those that pay at once. */
static int compare_findings(const void *left, const void *right, void *context)
{
    const struct finding *a = left, *b = right;
    const struct selection *selection = context;
    if (!selection->range && (a->phase == PHASE_WORK) != (b->phase == PHASE_WORK))
        return a->phase == PHASE_WORK ? -1 : 1;
    if (!a->after != !b->after)
        return a->after ? 1 : -1;
    return rank_of(a) != rank_of(b) ? COMPARE(rank_of(b), rank_of(a)) : strcmp(a->cause, b->cause);
}

static size_t nth_fix(fix_set set, size_t n)
{
    for (; n > 0; n--)
        set &= set - 1;
    return (size_t)__builtin_ctzll(set);
}

static void price_all_fixes(struct diagnosis *diagnosis)
{
    const struct triage *triage = diagnosis->triage;
    struct fixes all = {triage, triage->findings};
    diagnosis->time_left = forecast_range(&triage->forecaster, triage_change(&all));
    diagnosis->all_fixes = saving_of(triage, 0, triage->findings);
    fix_set of_work = 0;
    for (size_t i = 0; i < triage->candidates.count; i++)
        of_work |= triage->candidates.items[i].phase == PHASE_WORK ? fix_bit(i) : 0;
    diagnosis->work_fixes = saving_of(triage, 0, triage->findings & of_work);
}

/* The first job prices all fixes together, and each of the others makes one finding. */
static void fill_finding(void *context, size_t worker, size_t index)
{
    (void)worker;
    struct diagnosis *diagnosis = context;
    const struct triage *triage = diagnosis->triage;
    if (index > 0)
        diagnosis->findings.items[index - 1] =
            make_finding(triage, nth_fix(triage->findings, index - 1), diagnosis->trusted);
    else if (diagnosis->trusted)
        price_all_fixes(diagnosis);
}

static void add_remarks(struct diagnosis *diagnosis)
{
    const struct triage *triage = diagnosis->triage;
    array_each (candidate, &triage->candidates) {
        const struct rule *rule = candidate->rule;
        if (!rule->remark || triage->findings & triage_cause(triage, rule->cause))
            continue;
        char *remark = rule->remark(triage->model, candidate->instances);
        if (remark)
            array_push(&diagnosis->remarks, remark);
    }
}

static void add_findings(void *context)
{
    struct diagnosis *diagnosis = context;
    struct triage *triage = diagnosis->triage;
    triage_choose(triage);
    add_remarks(diagnosis);
    size_t count = (size_t)__builtin_popcountll(triage->findings);
    array_reserve(&diagnosis->findings, count);
    diagnosis->findings.count = count;
    parallel_each(count + 1, diagnosis, fill_finding);
    struct selection selection = triage->model->timeline->selection;
    if (diagnosis->findings.count)
        qsort_r(diagnosis->findings.items, diagnosis->findings.count, sizeof(struct finding),
                compare_findings, &selection);
}

static void find_bound(void *context)
{
    struct diagnosis *diagnosis = context;
    struct path *path = &diagnosis->path;
    path_find(diagnosis->model, path);
    int64_t work_ns = 0;
    for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++)
        work_ns += path->phase_ns[PHASE_WORK][kind];
    bool whole = work_ns == 0 || diagnosis->model->timeline->selection.range;
    const int64_t *ns = whole ? path->ns : path->phase_ns[PHASE_WORK];
    for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++)
        if (kind != PATH_TRACING && ns[kind] > ns[diagnosis->bound])
            diagnosis->bound = kind;
}

struct diagnosis *diagnosis_new(const struct timeline *timeline)
{
    struct diagnosis *diagnosis = memory_zeroed(1, sizeof *diagnosis);
    struct triage *triage = diagnosis->triage = triage_new(timeline);
    diagnosis->model = triage->model;
    diagnosis->replayed_ns = triage->forecaster.replayed_ns;
    diagnosis->trusted = forecaster_is_trusted(&triage->forecaster);
    for (size_t i = 0; rules[i]; i++) {
        const char *reason = reason_for(rules[i]->needs & timeline->catalog->lacks);
        if (reason)
            array_push(&diagnosis->unchecked, (struct unchecked){rules[i]->cause, reason});
    }
    parallel_both(diagnosis, add_findings, find_bound);
    return diagnosis;
}

static void free_finding(struct finding *finding)
{
    free(finding->title);
    free(finding->summary);
    array_each (line, &finding->evidence)
        free(*line);
    array_free(&finding->evidence);
    free(finding->place);
    free(finding->fix);
    free(finding->assumption);
    array_free(&finding->alternatives);
    array_free(&finding->marks);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    array_each (finding, &diagnosis->findings)
        free_finding(finding);
    array_free(&diagnosis->findings);
    array_free(&diagnosis->unchecked);
    array_each (remark, &diagnosis->remarks)
        free(*remark);
    array_free(&diagnosis->remarks);
    path_free(&diagnosis->path);
    triage_free(diagnosis->triage);
    free(diagnosis);
}
