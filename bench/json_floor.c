/* Parses a JSON file with yajl and does nothing with it: the floor for reading a Kineto trace. */
#include <stdio.h>
#include <yajl/yajl_parse.h>

/* Without this callback yajl would convert every number, which cutline does not ask of it. */
static int on_number(void *context, const char *text, size_t length)
{
    (void)context;
    (void)text;
    return length > 0;
}

int main(int argc, char **argv)
{
    static unsigned char chunk[1 << 18];
    static const yajl_callbacks callbacks = {.yajl_number = on_number};
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 1;
    yajl_handle parser = yajl_alloc(&callbacks, NULL, NULL);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    for (size_t length; (length = fread(chunk, 1, sizeof chunk, file)) > 0;)
        if (yajl_parse(parser, chunk, length) != yajl_status_ok)
            return 1;
    return yajl_complete_parse(parser) != yajl_status_ok;
}
