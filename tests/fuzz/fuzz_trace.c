/* A libFuzzer target for every reader and the timeline; fuzz.sh builds and runs it. */
#include <stdio.h>

#include "formats/trace.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct selection selections[] = {SELECT_ALL, {"second", 1000, INT64_MAX, 0}};
    FILE *file = fopen("input", "wbe");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
    for (size_t i = 0; i < COUNT_OF(selections); i++) {
        struct timeline *timeline;
        struct error err;
        if (!trace_open("input", &selections[i], &timeline, &err))
            break;
        timeline_free(timeline);
    }
    return 0;
}
