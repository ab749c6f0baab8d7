// Every kernel of LOPE_SHARED_KERNELS.
#ifndef LOPE_COMPUTE_KERNELS_KERNELS_H
#define LOPE_COMPUTE_KERNELS_KERNELS_H

#include "compute/kernels/adam_kernels.h"
#include "compute/kernels/conv_kernels.h"
#include "compute/kernels/embedding_kernels.h"
#include "compute/kernels/formula_kernel.h"
#include "compute/kernels/fp32_products.h"
#include "compute/kernels/narrow_kernels.h"
#include "compute/kernels/norm_kernels.h"
#include "compute/kernels/recurrent_kernels.h"

#endif
