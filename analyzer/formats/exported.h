/* How every file from `cutline export` starts, which tells it from a recording in JSON. */
#ifndef CUTLINE_EXPORTED_H
#define CUTLINE_EXPORTED_H

#define EXPORTED_OPENING "{\"otherData\":{\"producer\":\"cutline\"},\"traceEvents\":["

#endif
