/* Which way an operation's bytes travel, for the pictures and counters of bandwidth over time. */
#ifndef CUTLINE_ROUTE_H
#define CUTLINE_ROUTE_H

#include "timeline/records.h"

enum route {
    ROUTE_H2D = DIRECTION_H2D,
    ROUTE_D2H = DIRECTION_D2H,
    ROUTE_PEER,
    ROUTE_COUNT,
    ROUTE_NONE = ROUTE_COUNT, /* it crosses no link, or its rate is unknown */
};

static inline enum route route_of(const struct op *op)
{
    if (op->kind == OP_KERNEL || !op->bytes || (op->flags & OP_UNFINISHED))
        return ROUTE_NONE;
    if (op_kind_is_upload(op->kind))
        return ROUTE_H2D;
    if (op_kind_is_download(op->kind))
        return ROUTE_D2H;
    return op_kind_is_peer(op->kind) ? ROUTE_PEER : ROUTE_NONE;
}

#endif
