#include "render/ink.h"

#include "timeline/api.h"

/* GPU work has the Okabe-Ito colours, which stay apart with every common kind of colour blindness.
 * The host has greys and paler tones, so that the eye goes to the GPU. Vermilion is for findings.
 */
const struct ink_style inks[INK_COUNT] = {
    [INK_OUTSIDE] = {"outside", "outside the window", 0xefede8, '/', SHAPE_BOX},
    [INK_HALO] = {"halo", "where a finding applies", 0xfad3c6, 0, SHAPE_BOX},
    [INK_HAND_OVER] = {"hand_over", NULL, 0xaab1bb, 0, SHAPE_LINE},
    [INK_IDLE] = {"idle", "idle", 0xe3e6ea, '.', SHAPE_BOX},
    [INK_RANGE] = {"range", NULL, 0xdfe8f3, '-', SHAPE_BOX},
    [INK_HOST_CODE] = {"host_code", "the program's own code", 0xeee6d3, 'h', SHAPE_BOX},
    [INK_WAIT] = {"wait", "host waits", 0xc9ced6, 'w', SHAPE_BOX},
    [INK_COPY_CALL] = {"copy_call", "copy call", 0xd9c49a, 'c', SHAPE_BOX},
    [INK_ALLOCATION] = {"allocation", "allocation", 0x8fcfc4, 'a', SHAPE_BOX},
    [INK_DRIVER] = {"driver", "driver start", 0x4b3b96, 'i', SHAPE_BOX},
    [INK_CONTEXT] = {"context", "context creation", 0x882255, 'x', SHAPE_BOX},
    [INK_MODULE] = {"module", "module loading", 0xa99be0, 'l', SHAPE_BOX},
    [INK_TRACING] = {"tracing", "the profiler's own work", 0x999933, 't', SHAPE_BOX},
    [INK_CALL] = {"api_call", "launch or other call", 0x66707d, 'o', SHAPE_BOX},
    [INK_KERNEL] = {"kernel", "kernel", 0x0072b2, 'k', SHAPE_BOX},
    [INK_COLLECTIVE] = {"collective", "NCCL kernel", 0x56b4e9, 'n', SHAPE_BOX},
    [INK_KERNEL_ALONE] = {"kernels_alone", "kernels alone", 0x0072b2, 'k', SHAPE_BOX},
    [INK_BOTH] = {"both", "kernels and copies at once", 0x009e73, 'b', SHAPE_BOX},
    [INK_COPY] = {"copy", "copies alone", 0xe69f00, 'c', SHAPE_BOX},
    [INK_H2D] = {"h2d", "H2D copy", 0xe69f00, 'u', SHAPE_BOX},
    [INK_D2H] = {"d2h", "D2H copy", 0x009e73, 'd', SHAPE_BOX},
    [INK_DEVICE_COPY] = {"device_copy", "device or peer copy", 0xcc79a7, 'p', SHAPE_BOX},
    [INK_MIGRATION] = {"migration", "page migration", 0x8c510a, 'm', SHAPE_BOX},
    [INK_MEMSET] = {"memset", "memset", 0xe0d230, 's', SHAPE_BOX},
    [INK_PINNED_H2D] = {"pinned_h2d", "H2D, pinned", 0xe69f00, 'u', SHAPE_DISC},
    [INK_PAGEABLE_H2D] = {"pageable_h2d", "H2D, pageable", 0xb8730a, '^', SHAPE_TRIANGLE},
    [INK_PINNED_D2H] = {"pinned_d2h", "D2H, pinned", 0x009e73, 'd', SHAPE_DISC},
    [INK_PAGEABLE_D2H] = {"pageable_d2h", "D2H, pageable", 0x00684c, 'v', SHAPE_TRIANGLE},
    [INK_OTHER_H2D] = {"other_h2d", "H2D, other memory", 0xe69f00, 'U', SHAPE_DIAMOND},
    [INK_OTHER_D2H] = {"other_d2h", "D2H, other memory", 0x009e73, 'D', SHAPE_DIAMOND},
    [INK_PEER] = {"peer", "between GPUs", 0xcc79a7, 'p', SHAPE_DIAMOND},
    [INK_WITHIN_GPU] = {"within_gpu", "within a GPU", 0x4b3b96, 'g', SHAPE_DIAMOND},
    [INK_SERIES] = {"series1", NULL, 0x0072b2, '1', SHAPE_BOX},
    [INK_SERIES + 1] = {"series2", NULL, 0xe69f00, '2', SHAPE_BOX},
    [INK_SERIES + 2] = {"series3", NULL, 0x009e73, '3', SHAPE_BOX},
    [INK_SERIES + 3] = {"series4", NULL, 0xcc79a7, '4', SHAPE_BOX},
    [INK_SERIES + 4] = {"series5", NULL, 0x56b4e9, '5', SHAPE_BOX},
    [INK_SERIES + 5] = {"series6", NULL, 0x882255, '6', SHAPE_BOX},
    [INK_SERIES + 6] = {"series7", NULL, 0xe0d230, '7', SHAPE_BOX},
    [INK_SERIES + 7] = {"series8", NULL, 0x4b3b96, '8', SHAPE_BOX},
    [INK_OTHER_SERIES] = {"other_series", NULL, 0xaab1bb, '+', SHAPE_BOX},
    [INK_CALIBRATED] = {"calibrated", "pinned H2D, as calibrated", 0x66707d, 0, SHAPE_LINE},
    [INK_END] = {"end_of_run", NULL, 0x3b424c, '|', SHAPE_DASHES},
    [INK_LIMIT] = {"limit", NULL, 0x3b424c, '-', SHAPE_DASHES},
    [INK_FINDING] = {"finding", "finding", 0xd55e00, '!', SHAPE_BOX},
    [INK_BAND] = {"band", NULL, 0xf3f5f7, 0, SHAPE_BOX},
    [INK_PATH] = {"path", "critical path", 0x1b1f24, '_', SHAPE_LINE},
};

enum ink ink_of_op(const struct op *op)
{
    static const uint8_t by_kind[OP_KIND_COUNT] = {
        [OP_KERNEL] = INK_KERNEL,
        [OP_H2D] = INK_H2D,
        [OP_D2H] = INK_D2H,
        [OP_D2D] = INK_DEVICE_COPY,
        [OP_PEER] = INK_DEVICE_COPY,
        [OP_H2H] = INK_DEVICE_COPY,
        [OP_MEMSET] = INK_MEMSET,
        [OP_MIGRATE_H2D] = INK_MIGRATION,
        [OP_MIGRATE_D2H] = INK_MIGRATION,
        [OP_MIGRATE_PEER] = INK_MIGRATION,
    };
    return by_kind[op->kind];
}

enum ink ink_of_call(const struct call *call)
{
    switch (call->kind) {
    case CALL_COPY:
    case CALL_COPY_ASYNC:
        return INK_COPY_CALL;
    case CALL_STREAM_SYNC:
    case CALL_EVENT_SYNC:
    case CALL_DEVICE_SYNC:
    case CALL_QUERY:
        return INK_WAIT;
    case CALL_ALLOC:
    case CALL_FREE:
    case CALL_PIN:
    case CALL_UNPIN:
        return INK_ALLOCATION;
    case CALL_INIT:
        return INK_DRIVER;
    case CALL_CONTEXT:
        return INK_CONTEXT;
    case CALL_MODULE:
        return INK_MODULE;
    default:
        return INK_CALL;
    }
}

bool ink_is_dark(enum ink ink)
{
    uint32_t rgb = inks[ink].rgb;
    double luma = 0.299 * (rgb >> 16) + 0.587 * (rgb >> 8 & 0xff) + 0.114 * (rgb & 0xff);
    return luma < 135;
}
