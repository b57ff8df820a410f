#include "render/events.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/exported.h"
#include "render/json.h"

enum {
    BUFFER_BYTES = 1 << 18,
    /* Beyond this many, a row's tracks are tried in turn and not all for each slice. */
    SEARCHED_TRACKS = 16,
};

struct track {
    struct track_id id;
    ARRAY(int64_t) open_ends_ns; /* of the slices that may still enclose another; innermost last */
};

struct events_row {
    char *name;
    uint32_t group, order;
    bool nests;
    ARRAY(struct track) tracks;
    size_t turn;
};

struct events {
    gzFile file;
    ARRAY(struct events_row *) rows;
    uint32_t last_id; /* of groups and tracks alike: a tid equal to a pid means a main thread */
    uint64_t arrows;
    bool any, in_arguments;
    size_t used;
    char buffer[BUFFER_BYTES];
};

static void flush(struct events *events)
{
    gzfwrite(events->buffer, 1, events->used, events->file);
    events->used = 0;
}

static inline void put_bytes(struct events *events, const char *bytes, size_t length)
{
    if (length > BUFFER_BYTES - events->used)
        flush(events);
    if (length > BUFFER_BYTES) {
        gzfwrite(bytes, 1, length, events->file);
        return;
    }
    memcpy(events->buffer + events->used, bytes, length);
    events->used += length;
}

static inline void put(struct events *events, const char *text)
{
    put_bytes(events, text, strlen(text));
}

/* `value` with a point before its last `decimals` digits. printf would take most of the time. */
static void put_number(struct events *events, uint64_t value, int decimals)
{
    char digits[24], *end = digits + sizeof digits, *at = end;
    for (int place = 0; value || place <= decimals; place++, value /= 10) {
        if (place == decimals && decimals)
            *--at = '.';
        *--at = (char)('0' + value % 10);
    }
    put_bytes(events, at, (size_t)(end - at));
}

/* Times are microseconds, to the nanosecond. */
static void put_time(struct events *events, const char *key, int64_t ns)
{
    put(events, key);
    put_number(events, (uint64_t)max_ns(ns, 0), 3);
}

/* An event is left open for its arguments, until the next one starts. */
static void end_event(struct events *events)
{
    if (events->any)
        put(events, events->in_arguments ? "}}" : "}");
    events->in_arguments = false;
}

static inline void begin_event(struct events *events, const char *phase, struct track_id track)
{
    end_event(events);
    put(events, events->any ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    events->any = true;
    put(events, phase);
    put(events, "\",\"pid\":");
    put_number(events, track.pid, 0);
    put(events, ",\"tid\":");
    put_number(events, track.tid, 0);
}

static void put_key(struct events *events, const char *key)
{
    put(events, events->in_arguments ? ",\"" : ",\"args\":{\"");
    events->in_arguments = true;
    put(events, key);
    put(events, "\":");
}

void events_argument(struct events *events, const char *key, const char *literal)
{
    put_key(events, key);
    put(events, literal);
}

void events_integer(struct events *events, const char *key, uint64_t value)
{
    put_key(events, key);
    put_number(events, value, 0);
}

static void events_real(struct events *events, const char *key, double value)
{
    put_key(events, key);
    put_number(events, value > 0 ? (uint64_t)(fmin(value, 1e15) * 1000 + 0.5) : 0, 3);
}

struct events *events_open(gzFile file)
{
    struct events *events = memory_zeroed(1, sizeof *events);
    events->file = file;
    put(events, EXPORTED_OPENING);
    return events;
}

void events_close(struct events *events)
{
    end_event(events);
    put(events, "\n]}\n");
    flush(events);
    array_each (row, &events->rows) {
        array_each (track, &(*row)->tracks)
            array_free(&track->open_ends_ns);
        array_free(&(*row)->tracks);
        free((*row)->name);
        free(*row);
    }
    array_free(&events->rows);
    free(events);
}

static void describe(struct events *events, struct track_id id, const char *name, uint32_t order)
{
    char *literal = json_literal(name);
    begin_event(events, "M", id);
    put(events, id.tid ? ",\"name\":\"thread_name\"" : ",\"name\":\"process_name\"");
    events_argument(events, "name", literal);
    begin_event(events, "M", id);
    put(events, id.tid ? ",\"name\":\"thread_sort_index\"" : ",\"name\":\"process_sort_index\"");
    events_integer(events, "sort_index", order);
    free(literal);
}

uint32_t events_group(struct events *events, char *name)
{
    uint32_t group = ++events->last_id;
    describe(events, (struct track_id){group, 0}, name, group);
    free(name);
    return group;
}

struct events_row *events_row(struct events *events, uint32_t group, char *name, bool nests)
{
    struct events_row *row = memory_zeroed(1, sizeof *row);
    *row = (struct events_row){
        .name = name, .group = group, .order = (uint32_t)events->rows.count, .nests = nests};
    array_push(&events->rows, row);
    return row;
}

static bool has_room(struct track *track, struct span span, bool nests)
{
    while (track->open_ends_ns.count && *array_last(&track->open_ends_ns) <= span.start_ns)
        track->open_ends_ns.count--;
    return !track->open_ends_ns.count ||
           (nests && span.end_ns <= *array_last(&track->open_ends_ns));
}

static struct track *find_track(struct events *events, struct events_row *row, struct span span)
{
    size_t count = row->tracks.count;
    for (size_t i = 0; i < count && i < SEARCHED_TRACKS; i++)
        if (has_room(&row->tracks.items[i], span, row->nests))
            return &row->tracks.items[i];
    for (size_t i = 0; i < SEARCHED_TRACKS && count > SEARCHED_TRACKS; i++) {
        struct track *track = &row->tracks.items[row->turn++ % count];
        if (has_room(track, span, row->nests))
            return track;
    }
    array_push(&row->tracks, (struct track){.id = {row->group, ++events->last_id}});
    char *name = count ? text_format("%s (%zu)", row->name, count + 1) : NULL;
    describe(events, array_last(&row->tracks)->id, name ? name : row->name, row->order);
    free(name);
    return array_last(&row->tracks);
}

struct track_id events_slice(struct events *events, struct events_row *row, const char *category,
                             const char *literal, struct span span)
{
    struct track *track = find_track(events, row, span);
    array_push(&track->open_ends_ns, span.end_ns);
    begin_event(events, "X", track->id);
    put_time(events, ",\"ts\":", span.start_ns);
    put_time(events, ",\"dur\":", span.end_ns - max_ns(span.start_ns, 0));
    put(events, ",\"cat\":\"");
    put(events, category);
    put(events, "\",\"name\":");
    put(events, literal);
    return track->id;
}

static void put_arrow_end(struct events *events, const char *phase, struct track_id track,
                          int64_t at_ns)
{
    begin_event(events, phase, track);
    put_time(events, ",\"ts\":", at_ns);
    put(events, ",\"cat\":\"issue\",\"name\":\"issue\",\"id\":");
    put_number(events, events->arrows, 0);
}

void events_arrow(struct events *events, struct track_id from, int64_t from_ns, struct track_id to,
                  int64_t to_ns)
{
    events->arrows++;
    put_arrow_end(events, "s", from, from_ns);
    put_arrow_end(events, "f", to, to_ns);
    put(events, ",\"bp\":\"e\"");
}

void events_counter(struct events *events, uint32_t group, const char *name, int64_t at_ns,
                    double rate)
{
    begin_event(events, "C", (struct track_id){group, 0});
    put_time(events, ",\"ts\":", at_ns);
    put(events, ",\"name\":\"");
    put(events, name);
    put(events, "\"");
    events_real(events, "GB/s", rate);
}

void events_marker(struct events *events, const char *literal, int64_t at_ns)
{
    begin_event(events, "i", (struct track_id){0, 0});
    put_time(events, ",\"ts\":", at_ns);
    put(events, ",\"s\":\"g\",\"name\":");
    put(events, literal);
}
