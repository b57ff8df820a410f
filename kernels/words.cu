/* Kernels over arrays of words. Each thread takes four words. */
#include "kernels.h"

static const unsigned BLOCK_THREADS = 256;

static unsigned blocks_for(size_t count)
{
    return (count / 4 + BLOCK_THREADS - 1) / BLOCK_THREADS;
}

static __device__ size_t thread_index()
{
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

/* One global atomic per block: one per warp would outlast the arithmetic. */
static __device__ void add_to_total(uint4 words, uint32_t *total)
{
    __shared__ uint32_t block_sum;
    uint32_t sum = words.x + words.y + words.z + words.w;

    if (threadIdx.x == 0)
        block_sum = 0;
    __syncthreads();
    for (int distance = warpSize / 2; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x % warpSize == 0)
        atomicAdd(&block_sum, sum);
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(total, block_sum);
}

/* The constants are arguments so that the compiler cannot fold steps together. */
__global__ void advance(uint4 *out, const uint4 *in, size_t quads, unsigned steps,
                        uint32_t multiplier, uint32_t increment, uint32_t *total)
{
    size_t i = thread_index();
    uint4 words = {0, 0, 0, 0};

    if (i < quads) {
        words = in[i];
#pragma unroll 8
        for (unsigned step = 0; step < steps; step++) {
            words.x = words.x * multiplier + increment;
            words.y = words.y * multiplier + increment;
            words.z = words.z * multiplier + increment;
            words.w = words.w * multiplier + increment;
        }
        out[i] = words;
    }
    if (total)
        add_to_total(words, total);
}

__global__ void reduce(const uint4 *words, size_t quads, uint32_t *total)
{
    size_t i = thread_index();

    add_to_total(i < quads ? words[i] : make_uint4(0, 0, 0, 0), total);
}

__global__ void whiten(uint4 *words, size_t quads)
{
    size_t i = thread_index();

    if (i < quads) {
        uint4 w = words[i];
        words[i] = make_uint4(w.x ^ w.x >> WHITEN_SHIFT, w.y ^ w.y >> WHITEN_SHIFT,
                              w.z ^ w.z >> WHITEN_SHIFT, w.w ^ w.w >> WHITEN_SHIFT);
    }
}

cudaError_t kernel_advance(uint32_t *out, const uint32_t *in, size_t count, unsigned steps,
                           uint32_t *total, cudaStream_t stream)
{
    advance<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>((uint4 *)out, (const uint4 *)in,
                                                             count / 4, steps, GENERATOR_MULTIPLIER,
                                                             GENERATOR_INCREMENT, total);
    return cudaGetLastError();
}

cudaError_t kernel_reduce(const uint32_t *words, size_t count, uint32_t *total, cudaStream_t stream)
{
    reduce<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>((const uint4 *)words, count / 4, total);
    return cudaGetLastError();
}

cudaError_t kernel_whiten(uint32_t *words, size_t count, cudaStream_t stream)
{
    whiten<<<blocks_for(count), BLOCK_THREADS, 0, stream>>>((uint4 *)words, count / 4);
    return cudaGetLastError();
}
