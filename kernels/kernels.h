/* The workloads' device code, behind C functions that launch it on the current context.
 *
 * Most kernels treat each 32-bit word as a linear congruential generator and advance it. That
 * costs the GPU as much arithmetic as asked for, while the CPU can check the result in one step.
 * Word counts are multiples of 4, and buffers are aligned to 16 bytes. */
#ifndef CUTLINE_KERNELS_H
#define CUTLINE_KERNELS_H

#include <cuda_runtime_api.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GENERATOR_MULTIPLIER 1664525u
#define GENERATOR_INCREMENT 1013904223u
#define WHITEN_SHIFT 15

/* out[i] = in[i] advanced by steps; out may be in. Adds the results to *total, unless it is NULL.
 */
cudaError_t kernel_advance(uint32_t *out, const uint32_t *in, size_t count, unsigned steps,
                           uint32_t *total, cudaStream_t stream);

/* Adds the words to *total, modulo 2^32. */
cudaError_t kernel_reduce(const uint32_t *words, size_t count, uint32_t *total,
                          cudaStream_t stream);

/* word ^= word >> WHITEN_SHIFT, in place. */
cudaError_t kernel_whiten(uint32_t *words, size_t count, cudaStream_t stream);

/* For each pixel of the rows from first_row on, the sum of the square of that radius around it.
 * image holds bytes, and reads as 0 beyond its border. */
cudaError_t kernel_box_filter(uint32_t *out, cudaTextureObject_t image, int width, int first_row,
                              int rows, int radius, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
