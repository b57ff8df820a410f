/* Uses the driver API alone, with a kernel that must be compiled from PTX, in two contexts. While
 * one thread waits in a blocking copy, the other works on; it prints its slowest round. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include <cuda.h>

#include "schema/spool.h"

#define CHECK(call) check(call, __LINE__)
#define ROUNDS 20

static const char ptx[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                          ".visible .entry spin(.param .u64 duration) {\n"
                          "  .reg .u64 %end, %now; .reg .pred %more;\n"
                          "  ld.param.u64 %end, [duration];\n"
                          "  mov.u64 %now, %globaltimer; add.u64 %end, %end, %now;\n"
                          "again:\n"
                          "  mov.u64 %now, %globaltimer; setp.lt.u64 %more, %now, %end;\n"
                          "  @%more bra again;\n"
                          "  ret;\n"
                          "}\n";

struct side {
    CUcontext context;
    CUfunction spin;
    CUdeviceptr memory;
};

static void check(CUresult result, int line)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "line %d: CUDA error %d\n", line, result);
    exit(1);
}

static struct side new_side(void)
{
    struct side side;
    CUmodule module;
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&side.context, NULL, 0, 0));
#else
    CHECK(cuCtxCreate(&side.context, 0, 0));
#endif
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&side.spin, module, "spin"));
    CHECK(cuMemAlloc(&side.memory, sizeof(int64_t)));
    return side;
}

static void launch(const struct side *side, int64_t duration_ns)
{
    CHECK(cuLaunchKernel(side->spin, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&duration_ns}, NULL));
}

static void *block_in_copy(void *data)
{
    const struct side *side = data;
    int64_t result;
    CHECK(cuCtxSetCurrent(side->context));
    launch(side, 600000000);
    CHECK(cuMemcpyDtoH(&result, side->memory, sizeof result));
    return NULL;
}

int main(void)
{
    CHECK(cuInit(0));
    struct side blocked = new_side(), busy = new_side();
    pthread_t thread;
    pthread_create(&thread, NULL, block_in_copy, &blocked);
    int64_t slowest_ns = 0;
    for (int round = 0; round < ROUNDS; round++) {
        usleep(15000);
        int64_t start_ns = spool_now();
        CUstream stream;
        CUdeviceptr memory;
        CHECK(cuStreamCreate(&stream, 0));
        CHECK(cuMemAlloc(&memory, 4 << 20));
        launch(&busy, 0);
        CHECK(cuMemcpyHtoD(busy.memory, &start_ns, sizeof start_ns));
        CHECK(cuCtxSynchronize());
        CHECK(cuStreamDestroy(stream));
        int64_t took_ns = spool_now() - start_ns;
        slowest_ns = took_ns > slowest_ns ? took_ns : slowest_ns;
    }
    pthread_join(thread, NULL);
    CHECK(cuCtxDestroy(busy.context));
    printf("%lld\n", (long long)slowest_ns);
    return 0;
}
