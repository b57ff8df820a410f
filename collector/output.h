/* This process's spool file. Records gather in memory, in one order for all threads, until
 * output_drain() writes them. Everything here is thread-safe and never fails: what cannot be
 * written is counted in the file's header. */
#ifndef CUTLINE_COLLECTOR_OUTPUT_H
#define CUTLINE_COLLECTOR_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

#include "schema/spool.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Appends whole records whose heads are filled in. */
void output_records(const void *records, size_t size_bytes);

/* Appends one record, filling in its head. `text`, unless NULL, follows the fixed part. */
void output_record(enum spool_type type, void *record, size_t size_bytes, const char *text);

void output_event(enum spool_type type, uint32_t value, int64_t time_ns);
void output_text(enum spool_type type, uint32_t id, const char *text);
void output_note(enum spool_note_kind kind, uint64_t count, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void output_overhead(enum spool_overhead_kind kind, const char *name, uint32_t tid,
                     int64_t start_ns, int64_t end_ns);

typedef void output_definer(uint32_t id, const void *key, size_t size_bytes);

/* The id of `key`. On first sight, `define` writes the record that gives the id its meaning. */
uint32_t output_intern(const void *key, size_t size_bytes, output_definer *define);

/* The id of a text; 0 for NULL. */
uint32_t output_name(const char *text);

/* A copy of the text that lasts as long as the process, and is the same for equal texts. */
const char *output_keep(const char *text);

/* Writes what has gathered, creating the file if need be. False once nobody will read it. */
bool output_drain(void);

/* Whether a signal handler has cut into one of these functions on this thread. If so, calling
 * another would wait for ever. */
bool output_was_interrupted(void);

/* For the child of a fork: forgets the parent's file, records and ids. */
void output_after_fork(void);

#endif
