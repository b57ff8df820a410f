/* cutline doctor: finds out whether recording works here by recording a tiny program. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/scratch.h"
#include "base/text.h"
#include "capture/recording.h"
#include "cli/command.h"
#include "formats/trace.h"
#include "render/terminal.h"

static bool say(bool ok, const char *subject, const char *text)
{
    char *safe = terminal_safe(text);
    printf("%-8s%-11s%s\n", ok ? "ok" : "FAILED", subject, safe);
    free(safe);
    return ok;
}

static void describe_gpu(const struct catalog *catalog, const struct gpu *gpu)
{
    char *subject = text_format("GPU %d", gpu->id);
    char *text = text_format("%s at %s", catalog_text(catalog, gpu->name),
                             catalog_text(catalog, gpu->bus_id));
    if (gpu->pcie_width)
        text_append(&text, ", PCIe %u x%u", gpu->pcie_generation, gpu->pcie_width);
    if (gpu->pcie_max_width)
        text_append(&text, " (at most %u x%u)", gpu->pcie_max_generation, gpu->pcie_max_width);
    if (gpu->numa_node >= 0)
        text_append(&text, ", NUMA node %d", gpu->numa_node);
    say(true, subject, text);
    free(text);
    free(subject);
}

static bool judge_trace(const char *path)
{
    struct error err;
    struct timeline *timeline;
    if (!trace_open(path, &SELECT_ALL, &timeline, &err))
        return say(false, "recording", err.message);
    const struct catalog *catalog = timeline->catalog;
    array_each (gpu, &catalog->gpus)
        describe_gpu(catalog, gpu);
    bool ok = timeline->ops.count == catalog->gpus.count;
    say(ok, "recording",
        ok ? "work on every GPU was recorded" : "some GPU's work was not recorded");
    if (catalog->lacks & LACKS_MIGRATIONS)
        say(true, "recording", "this system does not report unified-memory migrations");
    timeline_free(timeline);
    return ok;
}

static bool record_probe(char *probe, const char *path)
{
    struct recording recording = {
        .argv = (char *[]){probe, NULL}, .path = path, .run_id = "doctor"};
    struct outcome outcome;
    struct error err;
    bool ok = recording_run(&recording, &outcome, &err) || say(false, "recording", err.message);
    for (char *rest = outcome.troubles, *line; (line = strsep(&rest, "\n")) && *line;)
        ok = say(false, "recording", line);
    free(outcome.troubles);
    if (ok && outcome.status != 0)
        return say(false, "GPU", "a small CUDA program failed");
    return ok && judge_trace(path);
}

static bool check_recording(char *probe)
{
    struct scratch scratch = {0};
    struct error err;
    const char *path = scratch_file(&scratch, "probe.sqlite", &err);
    bool ok = path ? record_probe(probe, path) : say(false, "TMPDIR", err.message);
    scratch_close(&scratch);
    return ok;
}

static int run_doctor(const struct arguments *arguments, struct error *err)
{
    (void)arguments;
    char *collector = recording_find_collector(), *probe = paths_private("cutline-probe");
    bool installed = collector && access(probe, X_OK) == 0;
    const char *driver_problem = recording_driver_problem();
    say(installed, "collector", installed ? collector : NO_COLLECTOR);
    say(!driver_problem, "driver", driver_problem ? driver_problem : "libcuda.so.1 loads");
    fflush(stdout);
    bool ok = installed && !driver_problem && check_recording(probe);
    free(collector);
    free(probe);
    fflush(stdout);
    if (!ok)
        error_format(err, "recording does not work here; traces made elsewhere can still be read");
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "",
    .summary = "say whether recording works here, and if not, why",
    .description = "Checks the collector and the driver, then records a tiny program on every GPU, "
                   "which shows whether CUPTI is there and fits the driver. Exits with 1 if "
                   "recording would not work.",
    .options = (const struct command_option[]){{0}},
    .examples = (const struct example[]){{"cutline doctor", "before a long job"}, {0}},
    .run = run_doctor,
};
