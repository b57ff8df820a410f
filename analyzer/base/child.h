/* Runs another program to its end. */
#ifndef CUTLINE_CHILD_H
#define CUTLINE_CHILD_H

enum {
    CHILD_STREAM_COUNT = 3,
    CHILD_NO_STREAM = -1, /* /dev/null */
};

enum child_result {
    CHILD_SUCCEEDED,
    CHILD_FAILED,
    CHILD_NOT_STARTED, /* errno says why */
};

/* Looks for argv[0] on PATH. `streams` become its standard input, output and error. */
enum child_result child_run(const char *const argv[], const int streams[CHILD_STREAM_COUNT]);

#endif
