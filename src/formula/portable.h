// Lets the headers of this folder compile as C, CUDA C and OpenCL C.
#ifndef LOPE_FORMULA_PORTABLE_H
#define LOPE_FORMULA_PORTABLE_H

#if defined(__OPENCL_VERSION__)
#if defined(LOPE_NO_INLINING) // Oclgrind cannot run what inlining leaves behind
#define FORMULA static inline
#else
#define FORMULA static inline __attribute__((always_inline))
#endif
#define GLOBAL __global
#define expm1f expm1
#define fminf fmin
#define sqrtf sqrt
#if defined(LOPE_HAS_DOUBLES) // the back end says
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef ulong long_word;
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#if defined(__CUDACC__)
#define FORMULA static __device__ __forceinline__
#else
#define FORMULA static inline __attribute__((always_inline, unused))
#endif
#define GLOBAL
#define LOPE_HAS_DOUBLES
typedef uint64_t long_word;
#endif

typedef unsigned int word; // 32 bits

#endif
