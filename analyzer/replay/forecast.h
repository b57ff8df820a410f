/* How long a run would take with edits. A long run is simulated in sampled parts, so that pricing
 * costs about the same however large the trace is. */
#ifndef CUTLINE_FORECAST_H
#define CUTLINE_FORECAST_H

#include "replay/edits.h"
#include "replay/prediction.h"

/* Applies edits to an editor. May be called for several parts, from several threads at once. */
struct change {
    void (*apply)(struct editor *editor, const void *context);
    const void *context;
    /* Optional: equal numbers promise equal edits to steps [first, end), and 0 promises none. */
    uint64_t (*identify)(const void *context, uint32_t first, uint32_t end);
};

struct forecast_part {
    uint32_t first, end; /* steps */
    double weight;       /* how many times its own length of the run it stands for */
};

struct forecast_memo;

struct forecaster {
    const struct model *model;
    ARRAY(struct forecast_part) parts;
    struct forecast_memo *memo; /* of the parts that were simulated */
    int64_t replayed_ns;        /* the whole run with no edit, tracing's cost included */
    int64_t offset_ns;          /* what sampling misses of that */
};

/* Below this error of the replay, relative to the window, predictions can be trusted. */
#define MAX_REPLAY_ERROR 0.05

void forecaster_open(struct forecaster *forecaster, const struct model *model);
void forecaster_close(struct forecaster *forecaster);

bool forecaster_is_trusted(const struct forecaster *forecaster);

/* The time of an untraced run with the change. */
int64_t forecast_time(const struct forecaster *forecaster, struct change change,
                      enum outlook outlook);

static inline int64_t forecast_untraced_ns(const struct forecaster *forecaster)
{
    return forecast_time(forecaster, (struct change){0}, OUTLOOK_LIKELY);
}

/* What `change` saves beyond `base`, which it includes; base.apply may be NULL. */
struct prediction forecast_saving(const struct forecaster *forecaster, struct change base,
                                  struct change change);

/* forecast_time() with a range that allows for what the model leaves out. */
struct prediction forecast_range(const struct forecaster *forecaster, struct change change);

/* The whole graph of an untraced run with the change. Close the editor afterwards. */
void forecast_graph(const struct model *model, struct change change, struct editor *editor);

#endif
