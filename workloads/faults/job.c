#include "fault.h"
#include "reference.h"

static void fill_inputs(struct job *job)
{
    const struct shape *shape = &job->shape;

    for (int i = 0; i < shape->inputs; i++) {
        uint32_t sum = reference_fill(job->inputs + i * job->words, job->words, i);
        uint32_t uses = (shape->chunks - i + shape->inputs - 1) / shape->inputs;

        job->expected += uses * reference_advance(sum, job->words, job->steps);
    }
}

void job_open(struct job *job, struct shape shape)
{
    if (shape.inputs == 0)
        shape.inputs = JOB_INPUTS;
    size_t input_bytes = shape.inputs * shape.chunk_bytes;

    job->shape = shape;
    job->words = shape.chunk_bytes / 4;
    job->steps = reference_steps_for(job->words, shape.kernel_us);
    job->inputs = host_alloc(input_bytes, !shape.pageable);
    fill_inputs(job);
    for (int i = 0; i < shape.streams; i++) {
        job->streams[i] =
            stream_new(shape.blocking_streams ? cudaStreamDefault : cudaStreamNonBlocking);
        job->buffers[i] = device_alloc_zeroed(shape.chunk_bytes);
    }
    job->device_total = device_alloc_zeroed(sizeof *job->device_total);
    if (shape.resident) {
        CHECK(cudaMalloc((void **)&job->resident_inputs, input_bytes));
        CHECK(cudaMemcpy(job->resident_inputs, job->inputs, input_bytes, cudaMemcpyHostToDevice));
    }
}

struct chunk job_chunk(const struct job *job, int index)
{
    size_t offset = index % job->shape.inputs * job->words;

    return (struct chunk){
        .input = job->inputs + offset,
        .resident_input = job->resident_inputs ? job->resident_inputs + offset : NULL,
        .buffer = job->buffers[index % job->shape.streams],
        .bytes = job->shape.chunk_bytes,
        .stream = job->streams[index % job->shape.streams],
    };
}

bool job_is_correct(const struct job *job, unsigned passes)
{
    uint32_t total;

    CHECK(cudaMemcpy(&total, job->device_total, sizeof total, cudaMemcpyDeviceToHost));
    return total + job->host_total == passes * job->expected;
}
