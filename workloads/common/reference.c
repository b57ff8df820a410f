#include "reference.h"

#include "kernels.h"

#define H100_STEPS_PER_MICROSECOND 16000000u

uint32_t reference_fill(uint32_t *words, size_t count, uint32_t seed)
{
    uint32_t state = seed * 2654435762u + 1; /* odd, so never xorshift's fixed point */
    uint32_t sum = 0;

    for (size_t i = 0; i < count; i++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        words[i] = state;
        sum += state;
    }
    return sum;
}

uint32_t reference_whitened_sum(const uint32_t *words, size_t count)
{
    uint32_t sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += words[i] ^ words[i] >> WHITEN_SHIFT;
    return sum;
}

/* A step is affine, so it maps the sum as it maps a word, with one increment per word. */
uint32_t reference_advance(uint32_t sum, size_t count, uint64_t steps)
{
    uint32_t multiplier = GENERATOR_MULTIPLIER;
    uint32_t increment = GENERATOR_INCREMENT * (uint32_t)count;

    for (; steps; steps /= 2) {
        if (steps % 2)
            sum = sum * multiplier + increment;
        increment += increment * multiplier;
        multiplier *= multiplier;
    }
    return sum;
}

unsigned reference_steps_for(size_t count, unsigned microseconds)
{
    return (unsigned)((uint64_t)microseconds * H100_STEPS_PER_MICROSECOND / count);
}
