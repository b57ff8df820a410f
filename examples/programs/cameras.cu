// A thread for each of four cameras filters its frames. Each frame gets a fresh device buffer, and
// every thread uses the default stream.
#include "variants.cuh"

#include <thread>
#include <vector>

constexpr int CAMERAS = 4, FRAMES = 50, PIXELS = 1920 * 1080;
constexpr size_t BYTES = PIXELS * sizeof(float);

__global__ void denoise(float *frame)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    frame[i] = churn(frame[i], 3000);
}

static void camera(const Fixes &fixes, float *host)
{
    bool reuse = fixes.count("reuse");
    cudaStream_t stream = nullptr;
    float *frame = nullptr;
    if (fixes.count("streams"))
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int i = 0; i < FRAMES; i++) {
        if (!reuse || i == 0)
            CHECK(cudaMalloc(&frame, BYTES));
        CHECK(cudaMemcpyAsync(frame, host, BYTES, cudaMemcpyHostToDevice, stream));
        denoise<<<PIXELS / 256, 256, 0, stream>>>(frame);
        CHECK(cudaMemcpyAsync(host, frame, BYTES, cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
        if (!reuse || i == FRAMES - 1)
            CHECK(cudaFree(frame));
    }
    if (stream)
        CHECK(cudaStreamDestroy(stream));
}

static double main_loop(const Fixes &fixes)
{
    float *host;
    CHECK(cudaMallocHost(&host, CAMERAS * BYTES));
    double start = seconds();
    std::vector<std::thread> threads;
    for (int i = 0; i < CAMERAS; i++)
        threads.emplace_back(camera, fixes, host + i * PIXELS);
    for (std::thread &thread : threads)
        thread.join();
    double took = seconds() - start;
    CHECK(cudaFreeHost(host));
    return took;
}

int main(int argc, char **argv)
{
    return run_variants(argc, argv, main_loop, {"reuse", "streams"});
}
