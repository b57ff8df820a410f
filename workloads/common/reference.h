/* The CPU's side of the kernels in kernels.h: inputs, and the results to expect. */
#ifndef CUTLINE_REFERENCE_H
#define CUTLINE_REFERENCE_H

#include <stddef.h>
#include <stdint.h>

/* Fills words with a sequence that depends on seed alone. Returns their sum, modulo 2^32. */
uint32_t reference_fill(uint32_t *words, size_t count, uint32_t seed);

uint32_t reference_whitened_sum(const uint32_t *words, size_t count);

/* The sum of count words after each has advanced by steps, given their sum before. */
uint32_t reference_advance(uint32_t sum, size_t count, uint64_t steps);

/* The steps that keep an H100 busy with count words for about that long. */
unsigned reference_steps_for(size_t count, unsigned microseconds);

#endif
