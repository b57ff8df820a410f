/* nvprof stores a call as CUPTI's callback id, without its name. */
#ifndef CUTLINE_NVPROF_NAMES_H
#define CUTLINE_NVPROF_NAMES_H

#include <stdbool.h>
#include <stdint.h>

/* NULL if the id is unknown. */
const char *nvprof_call_name(bool is_driver, uint32_t callback_id);

#endif
