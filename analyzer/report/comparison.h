/* A finished comparison, as a document and as JSON. */
#ifndef CUTLINE_COMPARISON_H
#define CUTLINE_COMPARISON_H

#include "measure/compare.h"
#include "render/document.h"

/* Without `every_row`, long tables hold only the rows that people are shown. */
void comparison_to_document(const struct comparison *comparison, bool every_row,
                            struct document *document);

/* The tables alone, which end the document. */
void comparison_add_tables(const struct comparison *comparison, bool every_row,
                           struct document *document);

void comparison_write_json(const struct comparison *comparison, const struct document *document,
                           FILE *file);

#endif
