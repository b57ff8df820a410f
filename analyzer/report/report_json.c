/* The report as JSON: the keys that every report has, and then its tables. */
#include "render/json.h"
#include "report/sections.h"

static void put_totals(struct json *json, const struct report *report)
{
    static const struct {
        enum op_kind kind;
        const char *copies, *bytes;
    } copies[] = {
        {OP_H2D, "h2d_copies", "h2d_bytes"},
        {OP_D2H, "d2h_copies", "d2h_bytes"},
        {OP_PEER, "peer_copies", "peer_bytes"},
        {OP_D2D, "d2d_copies", "d2d_bytes"},
    };
    const struct totals *totals = &report->totals;
    bool sized = report_knows_bytes(report->timeline->catalog);
    json_begin_object(json, "totals");
    json_integer(json, "processes", totals->processes);
    json_integer(json, "gpus_with_work", totals->gpus_with_work);
    json_integer(json, "kernels", (int64_t)totals->of[OP_KERNEL].count);
    json_integer(json, "kernel_ns", totals->of[OP_KERNEL].ns);
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        const struct op_total *total = &totals->of[copies[i].kind];
        json_integer(json, copies[i].copies, (int64_t)total->count);
        json_integer_if(json, copies[i].bytes, sized || !total->count, (int64_t)total->bytes);
    }
    json_integer(json, "memsets", (int64_t)totals->of[OP_MEMSET].count);
    struct op_total moved = {0};
    for (int kind = OP_MIGRATE_H2D; kind <= OP_MIGRATE_PEER; kind++) {
        moved.count += totals->of[kind].count;
        moved.bytes += totals->of[kind].bytes;
    }
    bool sees_migrations = !(report->timeline->catalog->lacks & LACKS_MIGRATIONS);
    json_integer_if(json, "migrations", sees_migrations, (int64_t)moved.count);
    json_integer_if(json, "migrated_bytes", sees_migrations, (int64_t)moved.bytes);
    json_end_object(json);
}

static void put_diagnosis(struct json *json, const struct report *report)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    json_begin_array(json, "findings");
    array_each (finding, &diagnosis->findings)
        json_finding(json, finding);
    json_end_array(json);

    json_integer(json, "replayed_ns", diagnosis->replayed_ns);
    json_bool(json, "trusted", diagnosis->trusted);
    json_begin_object(json, "all_fixes");
    json_integer_if(json, "saving_ns", diagnosis->trusted, diagnosis->all_fixes.likely_ns);
    json_integer_if(json, "saving_low_ns", diagnosis->trusted, diagnosis->all_fixes.low_ns);
    json_integer_if(json, "saving_high_ns", diagnosis->trusted, diagnosis->all_fixes.high_ns);
    json_integer_if(json, "predicted_ns", diagnosis->trusted, diagnosis->time_left.likely_ns);
    json_end_object(json);

    json_text(json, "bound", report->gpus.count ? path_kind_key(diagnosis->bound) : NULL);
    json_begin_object(json, "path");
    for (int kind = 0; kind < PATH_KIND_COUNT; kind++)
        json_integer(json, path_kind_key(kind), diagnosis->path.ns[kind]);
    json_end_object(json);
    json_begin_object(json, "phases");
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        json_integer(json, phase_name(phase), report_phase_ns(report, phase));
    json_end_object(json);

    json_begin_array(json, "remarks");
    array_each (remark, &diagnosis->remarks)
        json_text(json, NULL, *remark);
    json_end_array(json);
    json_begin_array(json, "unchecked");
    array_each (unchecked, &diagnosis->unchecked) {
        json_begin_object(json, NULL);
        json_text(json, "cause", unchecked->cause);
        json_text(json, "reason", unchecked->reason);
        json_end_object(json);
    }
    json_end_array(json);
}

static const char *text_or_null(const struct catalog *catalog, uint32_t name)
{
    return name == NONE ? NULL : catalog_text(catalog, name);
}

static void put_catalog(struct json *json, const struct catalog *catalog)
{
    static const char *const kinds[] = {"incomplete", "lost", "skipped", "info"};
    json_begin_array(json, "processes");
    array_each (process, &catalog->processes) {
        json_begin_object(json, NULL);
        json_integer(json, "pid", process->pid);
        json_integer_if(json, "rank", process->rank >= 0, process->rank);
        json_text(json, "name", text_or_null(catalog, process->name));
        json_text(json, "host", text_or_null(catalog, process->host));
        json_bool(json, "recorded", !process->unrecorded);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "notes");
    array_each (note, &catalog->notes) {
        bool has_process = note->process != NONE;
        json_begin_object(json, NULL);
        json_text(json, "kind", kinds[note->kind]);
        json_text(json, "text", catalog_text(catalog, note->text));
        json_integer_if(json, "count", note->count, (int64_t)note->count);
        json_integer_if(json, "pid", has_process,
                        has_process ? catalog->processes.items[note->process].pid : 0);
        json_integer_if(json, "start_ns", note->end_ns > note->start_ns, note->start_ns);
        json_integer_if(json, "end_ns", note->end_ns > note->start_ns, note->end_ns);
        json_end_object(json);
    }
    json_end_array(json);
}

void report_write_json(const struct report *report, FILE *file)
{
    static const char *const origins[] = {"recorded", "predicted", "synthetic"};
    const struct catalog *catalog = report->timeline->catalog;
    struct json *json = json_open(file);
    json_text(json, "verdict", report->document.blocks.items[0].text);
    json_text(json, "tool", text_or_null(catalog, catalog->tool));
    json_text(json, "origin", origins[catalog->origin]);
    json_integer(json, "wall_ns", report->timeline->wall_ns);
    json_bool(json, "complete", catalog_is_complete(catalog));
    put_totals(json, report);
    put_diagnosis(json, report);
    put_catalog(json, catalog);
    json_document(json, &report->document);
    json_close(json);
}
