// Moves particles. Each step uploads every emitter's settings with a copy of its own, and every
// tenth step saves the particles to memory from malloc.
#include "variants.cuh"

#include <vector>

constexpr int STEPS = 100, EMITTERS = 128, SETTINGS = 64, PARTICLES = 1 << 23;
constexpr size_t BYTES = PARTICLES * sizeof(float), EMITTER_BYTES = SETTINGS * sizeof(float);

__global__ void advance(float *particles, const float *settings)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    particles[i] = churn(particles[i] + settings[i % (EMITTERS * SETTINGS)], 1500);
}

static void upload_settings(float *device, const float *host, int emitters_per_copy)
{
    for (int i = 0; i < EMITTERS; i += emitters_per_copy)
        CHECK(cudaMemcpy(device + i * SETTINGS, host + i * SETTINGS,
                         emitters_per_copy * EMITTER_BYTES, cudaMemcpyHostToDevice));
}

static double main_loop(const Fixes &fixes)
{
    std::vector<float> emitters(EMITTERS * SETTINGS), saved(PARTICLES);
    float *particles, *settings;
    CHECK(cudaMalloc(&particles, BYTES));
    CHECK(cudaMalloc(&settings, EMITTERS * EMITTER_BYTES));
    CHECK(cudaMemset(particles, 0, BYTES));
    if (fixes.count("pinned"))
        CHECK(cudaHostRegister(saved.data(), BYTES, 0));
    double start = seconds();
    for (int step = 1; step <= STEPS; step++) {
        upload_settings(settings, emitters.data(), fixes.count("batch") ? EMITTERS : 1);
        advance<<<PARTICLES / 256, 256>>>(particles, settings);
        if (!fixes.count("no-sync"))
            CHECK(cudaDeviceSynchronize());
        if (step % 10 == 0)
            CHECK(cudaMemcpy(saved.data(), particles, BYTES, cudaMemcpyDeviceToHost));
    }
    double took = seconds() - start;
    if (fixes.count("pinned"))
        CHECK(cudaHostUnregister(saved.data()));
    CHECK(cudaFree(particles));
    CHECK(cudaFree(settings));
    return took;
}

int main(int argc, char **argv)
{
    return run_variants(argc, argv, main_loop, {"batch", "pinned", "no-sync"});
}
