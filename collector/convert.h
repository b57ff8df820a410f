/* CUPTI's activity records, as spool records. Those only ever grow at the end, so reading each
 * through an old struct works for every release from 11.8 on. */
#ifndef CUTLINE_COLLECTOR_CONVERT_H
#define CUTLINE_COLLECTOR_CONVERT_H

#include "libraries.h"
#include "schema/spool.h"

/* False if the record is no kernel, copy, memset or migration. */
bool convert_op(const CUpti_Activity *record, struct spool_op *op);

/* These spool the record if it is of their kind. */
bool convert_stream(const CUpti_Activity *record);
void convert_overhead(const CUpti_Activity *record, uint32_t ignored_tid);

#endif
