/* A thread per lane sets up a texture and filters a slice of the image. Where each thread makes its
 * context on first use, setting up a small texture seems to take hundreds of milliseconds. */
#include "kernels.h"
#include "lane.h"
#include "reference.h"
#include "workload.h"

#include <stdlib.h>
#include <string.h>

enum {
    BEFOREHAND,
    FIRST_USE
};

struct slice {
    struct lane lane;
    int first_row, rows;
    cudaStream_t stream;
    cudaArray_t array;
    cudaTextureObject_t texture;
    uint8_t *image; /* the lane's pinned copy */
    uint32_t *filtered, *device_filtered;
};

struct texture {
    int lanes, size, radius, contexts, buffers;
    uint8_t *image;
    struct slice slices[MAX_THREADS];
};

static void make_buffers(struct texture *all, int index)
{
    struct slice *slice = &all->slices[index];
    struct cudaChannelFormatDesc format = {.x = 8, .f = cudaChannelFormatKindUnsigned};
    size_t image_bytes = (size_t)all->size * all->size;

    slice->first_row = index * all->size / all->lanes;
    slice->rows = (index + 1) * all->size / all->lanes - slice->first_row;
    size_t slice_bytes = (size_t)slice->rows * all->size * sizeof(uint32_t);

    slice->stream = stream_new(cudaStreamNonBlocking);
    slice->filtered = host_alloc(slice_bytes + image_bytes, true);
    slice->image = memcpy((uint8_t *)slice->filtered + slice_bytes, all->image, image_bytes);
    CHECK(cudaMalloc((void **)&slice->device_filtered, slice_bytes));
    CHECK(cudaMallocArray(&slice->array, &format, all->size, all->size, 0));

    struct cudaResourceDesc resource = {cudaResourceTypeArray, .res.array.array = slice->array};
    struct cudaTextureDesc sampling = {
        .addressMode = {cudaAddressModeBorder, cudaAddressModeBorder}};
    CHECK(cudaCreateTextureObject(&slice->texture, &resource, &sampling, NULL));
}

static void filter_slice(void *state, int index)
{
    struct texture *all = state;
    struct slice *slice = &all->slices[index];
    size_t size = all->size;

    if (all->contexts == FIRST_USE)
        lane_open(&slice->lane, index);
    lane_enter(&slice->lane);
    if (all->buffers == FIRST_USE)
        make_buffers(all, index);
    CHECK(cudaMemcpy2DToArrayAsync(slice->array, 0, 0, slice->image, size, size, size,
                                   cudaMemcpyHostToDevice, slice->stream));
    CHECK(kernel_box_filter(slice->device_filtered, slice->texture, all->size, slice->first_row,
                            slice->rows, all->radius, slice->stream));
    CHECK(cudaMemcpyAsync(slice->filtered, slice->device_filtered,
                          slice->rows * size * sizeof(uint32_t), cudaMemcpyDeviceToHost,
                          slice->stream));
    CHECK(cudaStreamSynchronize(slice->stream));
}

static void reset(void *state)
{
    struct texture *all = state;

    for (int i = 0; all->buffers == FIRST_USE && i < all->lanes; i++) {
        lane_close(&all->slices[i].lane);
        if (all->contexts == BEFOREHAND)
            lane_open(&all->slices[i].lane, i);
    }
}

static void run(void *state)
{
    struct texture *all = state;

    workload_on_threads(all->lanes, filter_slice, all);
}

/* Entry (y, x) of the table, whose rows are size + 1 long, sums the pixels above and left of it. */
static uint32_t *summed_areas(const struct texture *all)
{
    size_t size = all->size, stride = size + 1;
    uint32_t *areas = host_alloc(stride * stride * sizeof *areas, false);

    memset(areas, 0, stride * stride * sizeof *areas);
    for (size_t y = 0; y < size; y++)
        for (size_t x = 0; x < size; x++)
            areas[(y + 1) * stride + x + 1] = all->image[y * size + x] + areas[y * stride + x + 1] +
                                              areas[(y + 1) * stride + x] - areas[y * stride + x];
    return areas;
}

static size_t clamp(int value, int size)
{
    return value < 0 ? 0 : value > size ? size : value;
}

static uint32_t box_sum(const struct texture *all, const uint32_t *areas, int x, int y)
{
    int size = all->size, radius = all->radius;
    const uint32_t *top = areas + clamp(y - radius, size) * (size + 1);
    const uint32_t *bottom = areas + clamp(y + radius + 1, size) * (size + 1);
    size_t left = clamp(x - radius, size), right = clamp(x + radius + 1, size);

    return bottom[right] - bottom[left] - top[right] + top[left];
}

static bool is_correct(void *state, unsigned passes)
{
    const struct texture *all = state;
    uint32_t *areas = summed_areas(all);
    bool correct = true;

    (void)passes;
    for (const struct slice *slice = all->slices; slice < all->slices + all->lanes; slice++)
        for (int row = 0; row < slice->rows; row++)
            for (int x = 0; x < all->size; x++)
                correct &= slice->filtered[(size_t)row * all->size + x] ==
                           box_sum(all, areas, x, slice->first_row + row);
    free(areas);
    return correct;
}

int main(int argc, char **argv)
{
    static struct texture all;
    const struct flag flags[] = {
        {"contexts", "when each lane's context is made", &all.contexts, FIRST_USE, BEFOREHAND,
         .choices = {"beforehand", "first-use"}},
        {"buffers", "when its buffers are made and its code is loaded; never before the context",
         &all.buffers, FIRST_USE, BEFOREHAND, .choices = {"beforehand", "first-use"}},
        {"lanes", "threads, with a lane each", &all.lanes, 8, 8, .min = 1, .max = MAX_THREADS},
        {"size", "the image's width and height", &all.size, 512, 512, .min = MAX_THREADS,
         .max = 16384},
        {"radius", "the filter's radius", &all.radius, 64, 64, .max = 512},
        {0},
    };
    const struct usage usage = {"Filter an image through a texture, a slice on each lane.",
                                .flags = flags};
    struct options options = workload_parse(argc, argv, &usage);
    size_t words = (size_t)all.size * all.size / 4 + 1;

    if (all.contexts == FIRST_USE)
        all.buffers = FIRST_USE;
    bool cold = all.buffers == FIRST_USE;
    workload_gpu_count();
    all.image = host_alloc(words * 4, false);
    reference_fill((uint32_t *)all.image, words, 0);
    for (int i = 0; !cold && i < all.lanes; i++) {
        lane_open(&all.slices[i].lane, i);
        make_buffers(&all, i);
    }
    return workload_measure(&(struct workload){&all, reset, run, is_correct, .cold = cold},
                            &options);
}
