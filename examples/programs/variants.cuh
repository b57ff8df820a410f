// The command line and the helpers that the CUDA C++ programs share.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <sstream>
#include <string>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        cudaError_t error = (call);                                                                \
        if (error != cudaSuccess) {                                                                \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(error));         \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

using Fixes = std::set<std::string>;

inline double seconds()
{
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(now).count();
}

// Stands for arithmetic whose cost grows with `rounds`.
__device__ inline float churn(float value, int rounds)
{
    for (int i = 0; i < rounds; i++)
        value = value * 0.999f + 0.5f;
    return value;
}

// Runs main_loop, which returns seconds, with each argument's comma-separated fixes.
inline int run_variants(int argc, char **argv, double (*main_loop)(const Fixes &), Fixes known)
{
    const char *repeats = getenv("REPEATS");
    for (int i = argc > 1; i < argc; i++) {
        const char *variant = i ? argv[i] : "none";
        Fixes fixes;
        std::istringstream names(variant);
        for (std::string name; std::getline(names, name, ',');) {
            if (name != "none" && !known.count(name)) {
                fprintf(stderr, "unknown fix: %s\n", name.c_str());
                return 2;
            }
            fixes.insert(name);
        }
        for (int left = repeats ? atoi(repeats) : 1; left > 0; left--)
            printf("%s %.2f ms\n", variant, main_loop(fixes) * 1e3);
    }
    return 0;
}
