/* A report's findings, and its last lines, on what was checked. */
#include <string.h>

#include "report/sections.h"

enum {
    SCREEN_FINDINGS = 2, /* told in full */
    LISTED_FINDINGS = 5, /* a line each */
    FEW_LANES = 4,       /* more leave room for one such finding and the list */
};

static void list_findings(struct report *report, size_t first)
{
    static const struct column columns[] = {
        {"title", "finding", UNIT_TEXT},  {"cause", "cause", UNIT_TEXT},
        {"phase", "phase", UNIT_TEXT},    {"saving_ns", "saves", UNIT_NS},
        {"stall_ns", "stalled", UNIT_NS},
    };
    const struct diagnosis *diagnosis = report->diagnosis;
    struct table *table = report_table(
        report, NULL, first ? "More findings (--show findings tells each in full)" : NULL, columns);
    table->shown_rows = LISTED_FINDINGS;
    for (size_t i = first; i < diagnosis->findings.count; i++) {
        const struct finding *finding = &diagnosis->findings.items[i];
        bool saves = finding->priced && finding->saving.likely_ns > 0;
        table_take_text(table, text_format("%zu. %s", i + 1, finding->title));
        table_text(table, finding->cause);
        table_text(table, phase_name(finding->phase));
        table_integer_if(table, saves, finding->saving.likely_ns);
        table_integer_if(table, !saves, finding->stall_ns);
    }
}

void section_findings(struct report *report)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    size_t in_full = diagnosis->findings.count;
    if (report->options.extent == EXTENT_VERDICT)
        in_full = 0;
    else if (report->options.extent == EXTENT_SCREEN && in_full > SCREEN_FINDINGS &&
             !(report->options.sections & 1U << SECTION_FINDINGS))
        in_full = report->lanes.count > FEW_LANES ? 1 : SCREEN_FINDINGS;
    for (size_t i = 0; i < in_full; i++)
        document_add_finding(&report->document, &diagnosis->findings.items[i]);
    list_findings(report, in_full);
}

bool report_blames(const struct diagnosis *diagnosis, const char *cause)
{
    array_each (finding, &diagnosis->findings) {
        if (strcmp(finding->cause, cause) == 0)
            return true;
        array_each (alternative, &finding->alternatives)
            if (strcmp(*alternative, cause) == 0)
                return true;
    }
    return false;
}

static bool is_clean(const struct diagnosis *diagnosis, const char *cause)
{
    array_each (unchecked, &diagnosis->unchecked)
        if (strcmp(unchecked->cause, cause) == 0)
            return false;
    return !report_blames(diagnosis, cause);
}

/* " a, b (one reason); c (another)" */
static void name_unchecked(const struct diagnosis *diagnosis, char **text)
{
    const struct unchecked *all = diagnosis->unchecked.items;
    for (size_t i = 0; i < diagnosis->unchecked.count; i++) {
        size_t first = 0;
        while (strcmp(all[first].reason, all[i].reason) != 0)
            first++;
        if (first < i)
            continue;
        for (size_t k = i; k < diagnosis->unchecked.count; k++)
            if (strcmp(all[k].reason, all[i].reason) == 0)
                text_append(text, "%s %s", k > i ? "," : i ? ";" : "", all[k].cause);
        text_append(text, " (%s)", all[i].reason);
    }
}

void section_checks(struct report *report)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    if (!report->gpus.count)
        return;
    array_each (remark, &diagnosis->remarks)
        document_add(&report->document, BLOCK_PARAGRAPH, "%s", *remark);
    size_t causes = 0;
    size_t clean = 0;
    for (; diagnosis_cause(causes); causes++)
        clean += is_clean(diagnosis, diagnosis_cause(causes));
    char *text = text_format("Checked and clean: %zu of %zu causes.", clean, causes);
    if (diagnosis->unchecked.count) {
        text_append(&text, " Not checked:");
        name_unchecked(diagnosis, &text);
        text_append(&text, ".");
    }
    document_add(&report->document, BLOCK_PARAGRAPH, "%s", text);
    free(text);
}
