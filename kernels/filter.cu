/* A box filter that reads its image through a texture. */
#include "kernels.h"

__global__ void box_filter(uint32_t *out, cudaTextureObject_t image, int width, int first_row,
                           int rows, int radius)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    uint32_t sum = 0;

    if (x >= width || row >= rows)
        return;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += tex2D<unsigned char>(image, x + dx + 0.5f, first_row + row + dy + 0.5f);
    out[(size_t)row * width + x] = sum;
}

cudaError_t kernel_box_filter(uint32_t *out, cudaTextureObject_t image, int width, int first_row,
                              int rows, int radius, cudaStream_t stream)
{
    dim3 block(16, 16);
    dim3 grid((width + block.x - 1) / block.x, (rows + block.y - 1) / block.y);

    box_filter<<<grid, block, 0, stream>>>(out, image, width, first_row, rows, radius);
    return cudaGetLastError();
}
