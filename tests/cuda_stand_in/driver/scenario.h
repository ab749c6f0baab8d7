// The machine that the stand-in pretends to be, from the environment:
//   CUDA_STAND_IN_VERSION  the driver's, such as 12020; by default that of cuda.h
//   CUDA_STAND_IN_CARDS    cards separated by ';', each KEY=VALUE pairs separated by ',', with the
//                          keys and defaults of Card; by default one card
//   CUDA_STAND_IN_INIT     the number of the error that cuInit gives
//   CUDA_STAND_IN_MISSING  a symbol that the library lacks
//   CUDA_STAND_IN_FAIL     FUNCTION:N:ERROR fails that function's Nth call, counting from 1. The
//                          function * counts every call. An error that cuda.h calls sticky sticks
//   CUDA_STAND_IN_LOG      a file that gets a line for each call: FUNCTION RESULT KEY=VALUE...
//   CUDA_VISIBLE_DEVICES   as for NVIDIA's driver
#ifndef STAND_IN_DRIVER_SCENARIO_H
#define STAND_IN_DRIVER_SCENARIO_H

#include <cuda.h>
#include <string>
#include <vector>

namespace stand_in {

struct Card {
    std::string name = "Stand-in GPU";
    int capability = 80;
    size_t memory = size_t{4} << 30;
    size_t taken = 0; // of the memory, by other processes
    int units = 4;    // multiprocessors
    std::string uuid = "01234567-89ab-cdef-0123-456789abcdef";
    std::string mode = "default"; // or "taken" by a process in exclusive mode, or "prohibited"
    // Makes this a MIG instance of the last card without one, with these GPU and compute instance
    // ids, such as "1/0".
    std::string instance;
};

struct Failure {
    std::string function;
    long call = 0;
    CUresult error = CUDA_SUCCESS;
};

struct Scenario {
    int version = CUDA_VERSION;
    std::vector<Card> cards;
    CUresult init = CUDA_SUCCESS;
    Failure failure;
};

const Scenario &scenario();

// What cuInit makes of the cards and CUDA_VISIBLE_DEVICES.
CUresult find_visible_cards(std::vector<const Card *> &visible);

// An empty text has no parts.
std::vector<std::string> split(const std::string &text, char separator);

} // namespace stand_in

#endif
