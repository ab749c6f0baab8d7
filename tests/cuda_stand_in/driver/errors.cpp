// The names of the errors that scenarios use.
#include "driver/call.h"

namespace stand_in {

struct Error {
    CUresult code;
    const char *name, *meaning;
};

#define NAMED(error) CUDA_##error, "CUDA_" #error
static const Error errors[] = {
    {NAMED(SUCCESS), "all is well"},
    {NAMED(ERROR_OUT_OF_MEMORY), "there is too little memory"},
    {NAMED(ERROR_STUB_LIBRARY), "this is a stub"},
    {NAMED(ERROR_DEVICE_UNAVAILABLE), "the card is taken"},
    {NAMED(ERROR_NO_DEVICE), "there is no card"},
    {NAMED(ERROR_INVALID_DEVICE), "there is no such card"},
    {NAMED(ERROR_NO_BINARY_FOR_GPU), "no code suits the card"},
    {NAMED(ERROR_UNSUPPORTED_PTX_VERSION), "the PTX is newer than the driver"},
    {NAMED(ERROR_NOT_FOUND), "there is no such name"},
    {NAMED(ERROR_ILLEGAL_ADDRESS), "a kernel used a bad address"},
    {NAMED(ERROR_LAUNCH_FAILED), "a kernel failed"},
    {NAMED(ERROR_UNKNOWN), "the cause is not known"},
};

static CUresult look_up(const char *function, CUresult code, const char *Error::*field,
                        const char **text) {
    Call call(function, Needs::nothing);
    result_at(text) = nullptr;
    for (const Error &error : errors)
        if (error.code == code && !call.failed())
            *text = error.*field;
    return *text ? CUDA_SUCCESS : call.fail(CUDA_ERROR_INVALID_VALUE);
}

CUresult cuGetErrorName(CUresult code, const char **text) {
    return look_up(__func__, code, &Error::name, text);
}

CUresult cuGetErrorString(CUresult code, const char **text) {
    return look_up(__func__, code, &Error::meaning, text);
}

} // namespace stand_in
