/* Says where a finding happened. */
#ifndef CUTLINE_PLACE_H
#define CUTLINE_PLACE_H

#include "rules/rule.h"

/* Fills in the finding's place, marks and worst stretch. */
void place_finding(const struct model *model, struct instances instances, struct finding *finding);

#endif
