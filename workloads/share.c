/* Two processes upload to the first GPU at once. One that keeps large copies queued starves one
 * that waits for each small copy, because the link changes hands whenever a queue runs empty. */
#include "kernels.h"
#include "reference.h"
#include "workload.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROCESSES = 2,
    MAX_STREAMS = 16
};
enum {
    WAIT_END,
    WAIT_EACH
};

struct load {
    int copies, mib, streams, wait;
};

struct process {
    struct load load;
    int peer; /* a socket to the other process */
    cudaStream_t streams[MAX_STREAMS];
    uint32_t *input, *device_words[MAX_STREAMS], *device_total;
    uint32_t input_sum;
    double copying_ms;
};

/* Unlike a barrier in shared memory, a socket notices when the other process has died. */
static void meet(void *state)
{
    const struct process *process = state;
    char token = 0;

    if (send(process->peer, &token, 1, MSG_NOSIGNAL) != 1 || read(process->peer, &token, 1) != 1)
        workload_fail(EXIT_FAILURE, "the other process has gone");
}

static void prepare(struct process *process)
{
    size_t bytes = process->load.mib * MIB;

    workload_gpu_count();
    process->input = host_alloc(bytes, true);
    process->input_sum = reference_fill(process->input, bytes / 4, 0);
    process->device_total = device_alloc_zeroed(sizeof *process->device_total);
    for (int i = 0; i < process->load.streams; i++) {
        process->streams[i] = stream_new(cudaStreamNonBlocking);
        process->device_words[i] = device_alloc_zeroed(bytes);
    }
}

static void run(void *state)
{
    struct process *process = state;
    const struct load *load = &process->load;
    double start_ms = workload_now_ms();

    for (int i = 0; i < load->copies; i++) {
        cudaStream_t stream = process->streams[i % load->streams];

        CHECK(cudaMemcpyAsync(process->device_words[i % load->streams], process->input,
                              load->mib * MIB, cudaMemcpyHostToDevice, stream));
        if (load->wait == WAIT_EACH)
            CHECK(cudaStreamSynchronize(stream));
    }
    CHECK(cudaDeviceSynchronize());
    process->copying_ms = workload_now_ms() - start_ms;
    meet(process);
}

static bool is_correct(void *state, unsigned passes)
{
    const struct process *process = state;
    const struct load *load = &process->load;
    unsigned used = load->streams < load->copies ? load->streams : load->copies;

    (void)passes;
    for (unsigned i = 0; i < used; i++)
        CHECK(kernel_reduce(process->device_words[i], load->mib * MIB / 4, process->device_total,
                            NULL));
    CHECK(cudaMemcpy(process->input, process->device_total, 4, cudaMemcpyDeviceToHost));
    return process->input[0] == used * process->input_sum;
}

static int measure(int index, struct load load, int peer, const struct options *options)
{
    struct process process = {.load = load, .peer = peer};

    prepare(&process);
    int status = workload_measure(
        &(struct workload){&process, meet, run, is_correct, .silent = index > 0}, options);
    printf("process %d: %d copies of %d MiB at %.1f GB/s\n", index, load.copies, load.mib,
           (double)load.copies * load.mib * MIB / process.copying_ms / 1e6);
    return status;
}

int main(int argc, char **argv)
{
    struct load loads[PROCESSES] = {0};
    const struct flag flags[] = {
        {"copies0", "copies by the first process", &loads[0].copies, 40, 20, .min = 1,
         .max = 100000},
        {"copies1", "copies by the second", &loads[1].copies, 44, 20, .min = 1, .max = 100000},
        {"mib0", "MiB per copy in the first", &loads[0].mib, 64, 64, .min = 1, .max = 1024},
        {"mib1", "MiB per copy in the second", &loads[1].mib, 1, 64, .min = 1, .max = 1024},
        {"streams0", "streams in the first", &loads[0].streams, 4, 4, .min = 1, .max = MAX_STREAMS},
        {"streams1", "streams in the second", &loads[1].streams, 1, 4, .min = 1,
         .max = MAX_STREAMS},
        {"wait1", "the second waits for each copy, or once at the end", &loads[1].wait, WAIT_EACH,
         WAIT_END, .choices = {"end", "each"}},
        {0},
    };
    const struct usage usage = {"Upload from two processes over one link.", .flags = flags};
    struct options options = workload_parse(argc, argv, &usage);
    int sockets[PROCESSES], child_status = 0;

    /* CUDA does not survive a fork, so it starts afterwards. */
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 ? fork() : -1;
    if (child < 0)
        workload_fail(EXIT_FAILURE, "cannot start the second process: %s", strerror(errno));
    int index = child == 0;
    close(sockets[!index]);
    int status = measure(index, loads[index], sockets[index], &options);
    if (child > 0 && (waitpid(child, &child_status, 0) < 0 || child_status != 0))
        return EXIT_FAILURE;
    return status;
}
