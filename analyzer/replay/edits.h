/* Changes to a graph that stand for changes to the program. They know of no cause.
 *
 * An editor holds a copy of the graph, or of a part of it, with tracing's cost taken out. Its
 * functions take the numbers of the whole graph, and ignore what lies outside the part. */
#ifndef CUTLINE_EDITS_H
#define CUTLINE_EDITS_H

#include "replay/model.h"

struct editor {
    const struct model *model;
    enum outlook outlook;
    struct graph graph;
    struct machine machine;
    uint32_t first_step, first_task;
    double link_rate; /* of pinned copies, if the user set one; else 0 */
};

/* Copies steps [first, end). */
void editor_open(struct editor *editor, const struct model *model, enum outlook outlook,
                 uint32_t first, uint32_t end);

/* Readies editor->graph for the simulator. */
void editor_finish(struct editor *editor);

void editor_close(struct editor *editor);

/* NULL outside the part. */
struct step *edit_step(struct editor *editor, uint32_t step);
struct task *edit_task(struct editor *editor, uint32_t task);

void edit_remove_tracing(struct editor *editor);
/* What that took off a kernel for its page faults. */
float edit_fault_tracing_ns(const struct editor *editor, uint32_t task);

/* The call returns as soon as it has issued its tasks. */
void edit_drop_wait(struct editor *editor, uint32_t step);
void edit_remove_step(struct editor *editor, uint32_t step);
/* The call no longer waits for the driver's lock, and costs what an ordinary one does. */
void edit_drop_contention(struct editor *editor, uint32_t step);
/* Takes time off the call's own cost. */
void edit_shorten_step(struct editor *editor, uint32_t step, double by_ns);
void edit_shorten_gap(struct editor *editor, uint32_t step, double by_ns);
/* The step begins when `other` does, whatever it followed before. */
void edit_begin_together(struct editor *editor, uint32_t step, uint32_t other);

void edit_add_edge(struct editor *editor, uint32_t from_task, uint32_t to_task);
void edit_drop_edges(struct editor *editor, enum edge_kind kind);

/* Returns a new non-blocking stream. */
uint32_t edit_add_stream(struct editor *editor, uint32_t lane);
void edit_move_task(struct editor *editor, uint32_t task, uint32_t stream);
void edit_resize_task(struct editor *editor, uint32_t task, uint64_t bytes);

/* The GB/s of a large pinned copy on the task's link. */
double edit_link_rate(const struct editor *editor, const struct task *task);
/* How long a copy takes at a rate, its fixed cost included. */
float edit_copy_ns(uint64_t bytes, double rate);

void edit_scale_kernels(struct editor *editor, double factor);
/* Sets the rate of pinned copies between host and GPU, for later edits too. */
void edit_set_link_rate(struct editor *editor, double rate);

#endif
