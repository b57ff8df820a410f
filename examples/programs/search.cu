// Scores a table against queries, a chunk at a time in one stream. Each query is written by the
// host into unified memory.
#include "variants.cuh"

#include <cstring>
#include <nvtx3/nvToolsExt.h>

constexpr int QUERIES = 8, CHUNKS = 12, ROWS = 1 << 22;
constexpr size_t BYTES = ROWS * sizeof(float);

struct Search {
    float *table, *chunks, *query;
    cudaStream_t compute, uploads;
    cudaEvent_t uploaded;
};

__global__ void score(float *chunk, const float *query)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    chunk[i] = churn(chunk[i] * query[i], 2500);
}

static void answer(const Search &s, const Fixes &fixes, int number)
{
    bool overlap = fixes.count("overlap"), prefetch = fixes.count("prefetch");
    if (prefetch) {
        CHECK(cudaMemPrefetchAsync(s.query, BYTES, {cudaMemLocationTypeHost, 0}, 0, s.compute));
        CHECK(cudaStreamSynchronize(s.compute));
    }
    memset(s.query, number, BYTES);
    if (prefetch)
        CHECK(cudaMemPrefetchAsync(s.query, BYTES, {cudaMemLocationTypeDevice, 0}, 0, s.compute));
    for (size_t row = 0; row < size_t{CHUNKS} * ROWS; row += ROWS) {
        CHECK(cudaMemcpyAsync(s.chunks + row, s.table + row, BYTES, cudaMemcpyHostToDevice,
                              overlap ? s.uploads : s.compute));
        if (overlap) {
            CHECK(cudaEventRecord(s.uploaded, s.uploads));
            CHECK(cudaStreamWaitEvent(s.compute, s.uploaded));
        }
        score<<<ROWS / 256, 256, 0, s.compute>>>(s.chunks + row, s.query);
    }
    CHECK(cudaStreamSynchronize(s.compute));
}

static double main_loop(const Fixes &fixes)
{
    Search s;
    CHECK(cudaMallocHost(&s.table, CHUNKS * BYTES));
    CHECK(cudaMalloc(&s.chunks, CHUNKS * BYTES));
    CHECK(cudaMallocManaged(&s.query, BYTES));
    CHECK(cudaStreamCreate(&s.compute));
    CHECK(cudaStreamCreate(&s.uploads));
    CHECK(cudaEventCreateWithFlags(&s.uploaded, cudaEventDisableTiming));
    memset(s.query, 0, BYTES);
    nvtxRangePushA("queries");
    double start = seconds();
    for (int i = 0; i < QUERIES; i++)
        answer(s, fixes, i);
    double took = seconds() - start;
    nvtxRangePop();
    CHECK(cudaEventDestroy(s.uploaded));
    CHECK(cudaStreamDestroy(s.compute));
    CHECK(cudaStreamDestroy(s.uploads));
    CHECK(cudaFree(s.query));
    CHECK(cudaFree(s.chunks));
    CHECK(cudaFreeHost(s.table));
    return took;
}

int main(int argc, char **argv)
{
    return run_variants(argc, argv, main_loop, {"overlap", "prefetch"});
}
