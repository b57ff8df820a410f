#include "fault.h"

#define ROW_BYTES (24 * KIB)

static void prepare(struct job *job)
{
    job_open(job, (struct shape){
                      .chunks = 14, .chunk_bytes = 512 * ROW_BYTES, .streams = 1, .kernel_us = 15});
}

static void run(struct job *job)
{
    size_t piece_bytes = job->faulty ? ROW_BYTES : job->shape.chunk_bytes;

    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);

        for (size_t word = 0; word < job->words; word += piece_bytes / 4)
            CHECK(cudaMemcpyAsync(chunk.buffer + word, chunk.input + word, piece_bytes,
                                  cudaMemcpyHostToDevice, chunk.stream));
        COMPUTE(job, chunk, chunk.buffer);
    }
}

const struct fault fault_small_copies = {
    .cause = "small-copies",
    .summary = "each chunk is uploaded row by row",
    .prepare = prepare,
    .run = run,
};
