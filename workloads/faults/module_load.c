#include "driver.h"
#include "fault.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    GENERATED_STEPS = 1500,
    BLOCK_THREADS = 256
};

static CUmodule module;
static CUfunction generated;

/* PTX that advances one word per thread, unrolled. The caller frees it. */
static char *generate_ptx(void)
{
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        workload_fail(EXIT_FAILURE, "out of host memory");
    fputs(".version 7.0\n.target sm_75\n.address_size 64\n"
          ".visible .entry generated(.param .u64 in, .param .u64 out, .param .u32 multiplier) {\n"
          ".reg .u32 i, n, t, m, x; .reg .u64 offset, address;\n"
          "mov.u32 i, %ctaid.x; mov.u32 n, %ntid.x; mov.u32 t, %tid.x; mad.lo.u32 i, i, n, t;\n"
          "mul.wide.u32 offset, i, 4; ld.param.u32 m, [multiplier];\n"
          "ld.param.u64 address, [in]; add.u64 address, address, offset; ld.u32 x, [address];\n",
          out);
    for (int i = 0; i < GENERATED_STEPS; i++)
        fprintf(out, "mad.lo.u32 x, x, m, %u;\n", GENERATOR_INCREMENT);
    fputs("ld.param.u64 address, [out]; add.u64 address, address, offset; st.u32 [address], x;\n"
          "ret;\n}\n",
          out);
    /* A text never seen before, so that the driver's cache cannot spare the compilation. */
    fprintf(out, "// %f\n", workload_now_ms());
    fclose(out);
    return text;
}

static void load(void)
{
    char *ptx = generate_ptx();

    CHECK(driver()->module_load(&module, ptx));
    CHECK(driver()->module_function(&generated, module, "generated"));
    free(ptx);
}

static void prepare(struct job *job)
{
    job_open(job, (struct shape){.chunks = 30,
                                 .chunk_bytes = 8 * MIB,
                                 .streams = 1,
                                 .kernel_us = 800,
                                 .resident = true});
    if (!job->faulty)
        load();
}

static void reset(struct job *job)
{
    if (job->faulty && module) {
        CHECK(driver()->module_unload(module));
        module = NULL;
    }
}

static void run(struct job *job)
{
    uint32_t multiplier = GENERATOR_MULTIPLIER;

    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);
        void *arguments[] = {&chunk.resident_input, &chunk.buffer, &multiplier};

        if (i < 3) {
            COMPUTE(job, chunk, chunk.resident_input);
            continue;
        }
        if (!module)
            load();
        CHECK(driver()->launch(generated, job->words / BLOCK_THREADS, 1, 1, BLOCK_THREADS, 1, 1, 0,
                               chunk.stream, arguments, NULL));
        CHECK(kernel_advance(chunk.buffer, chunk.buffer, job->words, job->steps - GENERATED_STEPS,
                             job->device_total, chunk.stream));
    }
}

const struct fault fault_module_load = {
    .cause = "module-load",
    .summary = "a generated kernel is compiled when it is first needed",
    .prepare = prepare,
    .reset = reset,
    .run = run,
};
