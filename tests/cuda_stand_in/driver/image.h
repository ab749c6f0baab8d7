// Reads what nvcc built: which kernels a card would get from a fat binary, and their parameters.
#ifndef STAND_IN_DRIVER_IMAGE_H
#define STAND_IN_DRIVER_IMAGE_H

#include "driver/scenario.h"

#include <map>

namespace stand_in {

struct Signature {
    std::vector<size_t> parameter_sizes;
    size_t most_threads = 1024;
};

using Signatures = std::map<std::string, Signature>;

// Takes the newest code that the card can run, or else the newest PTX.
CUresult read_image(const void *image, int capability, Signatures &kernels);

} // namespace stand_in

#endif
