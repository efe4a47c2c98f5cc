/* Enough of the CUDA runtime, over either stand-in, to run the example's kernel on the CPU. The
 * test turns kernel<<<grid, block>>>(arguments) into launch(kernel, grid, block, arguments). */
#ifndef STAND_IN_CUDA_RUNTIME_H
#define STAND_IN_CUDA_RUNTIME_H

#include <cstdlib>
#include <cstring>

#include "stand_in.h"

#define __global__
#define __host__
#define __device__

enum cudaError_t {
    cudaSuccess,
    cudaErrorMemoryAllocation
};
enum cudaMemcpyKind {
    cudaMemcpyDefault
};

static struct {
    unsigned x;
} blockIdx, blockDim, threadIdx;

template <typename Kernel, typename... Arguments>
void launch(Kernel kernel, unsigned grid, unsigned block, Arguments... arguments)
{
    blockDim.x = block;
    for (blockIdx.x = 0; blockIdx.x < grid; blockIdx.x++)
        for (threadIdx.x = 0; threadIdx.x < block; threadIdx.x++)
            kernel(arguments...);
}

inline cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 2;
    return cudaSuccess;
}

inline cudaError_t cudaSetDevice(int device)
{
    stand_in_set_device(device);
    return cudaSuccess;
}

template <typename Type> cudaError_t cudaMalloc(Type **memory, size_t bytes)
{
    *memory = static_cast<Type *>(malloc(bytes));
    return *memory ? cudaSuccess : cudaErrorMemoryAllocation;
}

inline cudaError_t cudaFree(void *memory)
{
    free(memory);
    return cudaSuccess;
}

inline cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind)
{
    memcpy(to, from, bytes);
    return cudaSuccess;
}

inline cudaError_t cudaGetLastError()
{
    return cudaSuccess;
}

inline cudaError_t cudaDeviceSynchronize()
{
    return cudaSuccess;
}

inline const char *cudaGetErrorString(cudaError_t)
{
    return "out of memory";
}

#endif
