/* A profile is text: a version line, the slot that the GPU was in, a line per measurement, "end".
 */
#include "host/profile.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/output.h"
#include "base/text.h"

#define VERSION_LINE "cutline-profile 1"
#define SLOT "slot "

enum {
    UUID_DIGITS = 32
};

static const char *const kind_names[CALIBRATION_KIND_COUNT] = {
    [CALIBRATION_PINNED_H2D] = "pinned_h2d",
    [CALIBRATION_PINNED_D2H] = "pinned_d2h",
    [CALIBRATION_PAGEABLE_H2D] = "pageable_h2d",
    [CALIBRATION_PAGEABLE_D2H] = "pageable_d2h",
    [CALIBRATION_DEVICE_COPY] = "device_copy",
    [CALIBRATION_BOTH_WAYS_H2D] = "both_ways_h2d",
    [CALIBRATION_BOTH_WAYS_D2H] = "both_ways_d2h",
    [CALIBRATION_PEER] = "peer",
    [CALIBRATION_SHARED_H2D] = "shared_h2d",
    [CALIBRATION_LAUNCH] = "launch",
    [CALIBRATION_WAIT] = "wait",
    [CALIBRATION_TRACED_CALL] = "traced_call",
};

struct key {
    char text[UUID_DIGITS + 1];
};

/* The UUID's digits alone, since tools differ in prefix, dashes and case; "" if it is no UUID. */
static struct key key_of(const struct catalog *catalog, uint32_t gpu)
{
    struct key key = {""};
    size_t length = 0;

    for (const char *c = catalog_text(catalog, catalog->gpus.items[gpu].uuid); *c; c++)
        if (isxdigit((unsigned char)*c) && length++ < UUID_DIGITS)
            key.text[length - 1] = (char)tolower((unsigned char)*c);
    return length == UUID_DIGITS ? key : (struct key){""};
}

static uint32_t gpu_with_key(const struct catalog *catalog, const char *key)
{
    for (uint32_t gpu = 0; gpu < catalog->gpus.count; gpu++)
        if (strcmp(key_of(catalog, gpu).text, key) == 0)
            return gpu;
    return NONE;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

char *profile_folder(void)
{
    const char *value;

    if ((value = variable("CUTLINE_PROFILE_DIR")))
        return text_format("%s", value);
    if ((value = variable("XDG_STATE_HOME")))
        return text_format("%s/cutline", value);
    if ((value = variable("HOME")))
        return text_format("%s/.local/state/cutline", value);
    return NULL;
}

static char *profile_path(const char *folder, const struct catalog *catalog, uint32_t gpu)
{
    return text_format("%s/%s.profile", folder, key_of(catalog, gpu).text);
}

/* One against a GPU that the catalog lacks is valid, but is not added. */
static bool read_measurement(struct catalog *catalog, uint32_t gpu, char *line)
{
    struct calibration entry = {.gpu = gpu, .other_gpu = NONE};
    char *rest, *bytes_end, *ns_end;
    const char *kind = strtok_r(line, " \t", &rest);
    const char *bytes = strtok_r(NULL, " \t", &rest);
    const char *ns = strtok_r(NULL, " \t", &rest);
    const char *other = strtok_r(NULL, " \t", &rest);

    if (!ns)
        return false;
    while (entry.kind < CALIBRATION_KIND_COUNT && strcmp(kind, kind_names[entry.kind]) != 0)
        entry.kind++;
    entry.bytes = strtoull(bytes, &bytes_end, 10);
    entry.ns = strtod(ns, &ns_end);
    bool is_copy = entry.kind < CALIBRATION_LAUNCH;
    bool is_pair = entry.kind == CALIBRATION_PEER || entry.kind == CALIBRATION_SHARED_H2D;
    if (entry.kind == CALIBRATION_KIND_COUNT || *bytes_end || *ns_end || entry.bytes > INT64_MAX ||
        !isfinite(entry.ns) || entry.ns < 0 || is_pair != (other != NULL) ||
        (is_copy && (entry.bytes == 0 || entry.ns == 0)))
        return false;
    if (!other || (entry.other_gpu = gpu_with_key(catalog, other)) != NONE)
        array_push(&catalog->machine_profile, entry);
    return true;
}

/* Without its line ending; "" at the end of the file. */
static char *next_line(FILE *file, char *line, int size)
{
    if (!fgets(line, size, file))
        line[0] = '\0';
    line[strcspn(line, "\r\n")] = '\0';
    return line;
}

/* An unknown width matches any. The generation is not compared, because an idle link lowers it. */
static bool is_in_slot(const struct catalog *catalog, uint32_t index, const char *bus_id,
                       unsigned long width)
{
    const struct gpu *gpu = &catalog->gpus.items[index];

    return strcasecmp(catalog_text(catalog, gpu->bus_id), bus_id) == 0 &&
           (!width || !gpu->pcie_width || width == gpu->pcie_width);
}

/* Returns why the profile cannot be used, or NULL. */
static const char *read_profile(struct catalog *catalog, uint32_t gpu, FILE *file)
{
    static const char damaged[] = "is damaged or from another version";
    char line[256];

    next_line(file, line, sizeof line);
    if (strcmp(line, VERSION_LINE) != 0 && strcmp(line, "\xEF\xBB\xBF" VERSION_LINE) != 0)
        return damaged;

    char *width = strrchr(next_line(file, line, sizeof line), 'x');
    if (strncmp(line, SLOT, strlen(SLOT)) != 0 || !width || width <= line + strlen(SLOT))
        return damaged;
    width[-1] = '\0';
    if (!is_in_slot(catalog, gpu, line + strlen(SLOT), strtoul(width + 1, NULL, 10)))
        return "was made with the GPU in another slot";

    while (strcmp(next_line(file, line, sizeof line), "end") != 0)
        if (!read_measurement(catalog, gpu, line))
            return damaged;
    return NULL;
}

static void embed_one(struct catalog *catalog, const char *folder, uint32_t gpu)
{
    char *path = profile_path(folder, catalog, gpu);
    FILE *file = fopen(path, "re");
    size_t count_before = catalog->machine_profile.count;

    free(path);
    if (!file)
        return;
    const char *problem = read_profile(catalog, gpu, file);
    fclose(file);
    if (problem) {
        char *text = text_format("the calibration of GPU %d %s, and is not used; run `cutline "
                                 "calibrate` again",
                                 catalog->gpus.items[gpu].id, problem);

        catalog->machine_profile.count = count_before;
        catalog_note(catalog, NOTE_INFO, NONE, 0, text);
        free(text);
    }
}

void profile_embed(struct catalog *catalog)
{
    char *folder = profile_folder();

    catalog->machine_profile.count = 0;
    for (uint32_t gpu = 0; folder && gpu < catalog->gpus.count; gpu++)
        if (key_of(catalog, gpu).text[0])
            embed_one(catalog, folder, gpu);
    free(folder);
}

static bool make_folders(char *path, struct error *err)
{
    for (char *end = path; *end;) {
        end += 1 + strcspn(end + 1, "/");
        char next = *end;

        *end = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return error_set(err, "%s: %s; set CUTLINE_PROFILE_DIR to a writable folder", path,
                             strerror(errno));
        *end = next;
    }
    return true;
}

static void write_profile(const struct catalog *catalog, uint32_t gpu, FILE *file)
{
    fprintf(file, VERSION_LINE "\n" SLOT "%s x%u\n",
            catalog_text(catalog, catalog->gpus.items[gpu].bus_id),
            catalog->gpus.items[gpu].pcie_width);
    array_each (entry, &catalog->machine_profile) {
        if (entry->gpu != gpu)
            continue;
        fprintf(file, "%s %" PRIu64 " %.1f", kind_names[entry->kind], entry->bytes, entry->ns);
        if (entry->other_gpu != NONE)
            fprintf(file, " %s", key_of(catalog, entry->other_gpu).text);
        fputc('\n', file);
    }
    fputs("end\n", file);
}

bool profile_save(const struct catalog *catalog, struct error *err)
{
    char *folder = profile_folder();
    bool ok = folder ? make_folders(folder, err)
                     : error_set(err, "nowhere to save the profile; set CUTLINE_PROFILE_DIR");

    for (uint32_t gpu = 0; ok && gpu < catalog->gpus.count; gpu++) {
        char *path = profile_path(folder, catalog, gpu);
        struct output output = {0};

        ok = output_open(&output, path, err);
        if (ok) {
            write_profile(catalog, gpu, output.file);
            ok = output_commit(&output, err);
        }
        output_close(&output);
        free(path);
    }
    free(folder);
    return ok;
}
