/* One program for each cause that a single GPU can show. */
#include "fault.h"

#include <stdio.h>
#include <string.h>

static const struct fault *const faults[] = {
    &fault_pageable_copy,    &fault_blocking_copy, &fault_early_sync,      &fault_default_stream,
    &fault_single_stream,    &fault_issue_order,   &fault_turn_taking,     &fault_alloc_in_loop,
    &fault_small_copies,     &fault_host_bounce,   &fault_page_migration,  &fault_unfair_share,
    &fault_context_creation, &fault_module_load,   &fault_slow_allocation, &fault_input_wait,
    &fault_launch_bound,
};

struct program {
    const struct fault *fault;
    struct job job;
};

static void list_faults(void)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        printf("  %-18s%s\n", faults[i]->cause, faults[i]->summary);
}

static const struct fault *find_fault(const char *cause)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (strcmp(faults[i]->cause, cause) == 0)
            return faults[i];
    workload_fail(EXIT_USAGE, "there is no program for '%s'; see --help", cause);
}

static void reset(void *state)
{
    struct program *program = state;

    if (program->fault->reset)
        program->fault->reset(&program->job);
}

static void run(void *state)
{
    struct program *program = state;

    program->fault->run(&program->job);
    CHECK(cudaDeviceSynchronize());
}

static bool is_correct(void *state, unsigned passes)
{
    const struct program *program = state;

    return job_is_correct(&program->job, passes);
}

int main(int argc, char **argv)
{
    static struct program program;
    const struct usage usage = {"Run a program with one planted fault, or with its fix.", "CAUSE",
                                .list_operands = list_faults};
    struct options options = workload_parse(argc, argv, &usage);

    program.fault = find_fault(options.operand);
    program.job.faulty = options.faulty;
    workload_gpu_count();
    program.fault->prepare(&program.job);
    return workload_measure(&(struct workload){&program, reset, run, .is_correct = is_correct},
                            &options);
}
