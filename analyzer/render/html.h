/* A document as one web page, with pictures, that needs no network and runs no script. */
#ifndef CUTLINE_HTML_H
#define CUTLINE_HTML_H

#include "render/document.h"
#include "render/plot.h"

/* Each subject needs its diagnosis; a finding that belongs to one gets a close-up. Without gnuplot
 * the page is still written, less its pictures, and `err` says what to install. */
void html_write(const struct document *document, const struct scene *scene, FILE *file,
                struct error *err);

#endif
