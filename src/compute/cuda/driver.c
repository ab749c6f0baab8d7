// Finding the driver and the cards, and explaining each way in which that fails.
#include "compute/cuda/driver.h"

#include "base/library.h"

#include <stdlib.h>

// Compiled kernels run on any driver of their compiler's major version.
enum {
    OLDEST_DRIVER = CUDA_VERSION / 1000 * 1000,
    OLDEST_CAPABILITY = 75
};

#define TEXT_OF(expanded) #expanded

static bool is_new_enough(lope_library *library, lope_cuda_driver *driver,
                          lope_obstacle *obstacle) {
    driver->cuDriverGetVersion =
        (__typeof__(cuDriverGetVersion) *)lope_library_function(library, "cuDriverGetVersion");
    // A driver that gives no version is left for cuInit to explain.
    if (!driver->cuDriverGetVersion || driver->cuDriverGetVersion(&driver->version) != CUDA_SUCCESS)
        driver->version = 0;
    if (driver->version == 0 || driver->version >= OLDEST_DRIVER)
        return true;
    const char *remedy = "Update the driver to 525 or newer";
    if (OLDEST_DRIVER > 12000)
        remedy = driver->version >= 12000 ? "Update the driver to 580 or newer, or use a lope "
                                            "built with CUDA 12, as releases are"
                                          : "Update the driver to 580 or newer";
    lope_obstruct(obstacle, remedy,
                  "the NVIDIA driver is too old: it runs CUDA %d.%d, and this lope needs CUDA %d",
                  driver->version / 1000, driver->version % 1000 / 10, OLDEST_DRIVER / 1000);
    return false;
}

static bool load(lope_cuda_driver *driver, lope_obstacle *obstacle) {
    lope_library *library = NULL; // never closed: the driver has threads and exit handlers
    lope_error error;
    if (lope_library_open(LOPE_CUDA_LIBRARY, &library, &error) != LOPE_OK) {
        lope_obstruct(obstacle,
                      "Install NVIDIA's driver, or start the container with its GPUs (docker run "
                      "--gpus all)",
                      "there is no NVIDIA driver (%.200s)", error.message);
        return false;
    }
    if (!is_new_enough(library, driver, obstacle))
        return false;
    const char *missing = NULL;
#define LOAD(name)                                                                                 \
    driver->name = (__typeof__(name) *)lope_library_function(library, TEXT_OF(name));              \
    missing = driver->name ? missing : TEXT_OF(name);
    LOPE_CUDA_FUNCTIONS(LOAD)
    if (missing)
        lope_obstruct(obstacle, "Reinstall the NVIDIA driver",
                      "the NVIDIA driver's library lacks %s", missing);
    return !missing;
}

lope_cuda_error_text lope_cuda_describe(const lope_cuda_driver *driver, CUresult result) {
    const char *name = NULL, *meaning = NULL;
    lope_cuda_error_text described;
    if (driver->cuGetErrorName(result, &name) == CUDA_SUCCESS &&
        driver->cuGetErrorString(result, &meaning) == CUDA_SUCCESS)
        lope_format(described.text, sizeof described.text, "%s (%s)", name, meaning);
    else
        lope_format(described.text, sizeof described.text, "CUDA error %d", (int)result);
    return described;
}

static void explain_no_cards(lope_obstacle *obstacle) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible)
        lope_obstruct(
            obstacle,
            "Unset CUDA_VISIBLE_DEVICES, or set it to indices or ids that nvidia-smi -L shows",
            "no GPU is visible with CUDA_VISIBLE_DEVICES='%.200s'", visible);
    else
        lope_obstruct(
            obstacle,
            "Check that nvidia-smi shows one, and that this job or container was given it",
            "the NVIDIA driver sees no GPU");
}

static void explain_failed_start(const lope_cuda_driver *driver, CUresult result,
                                 lope_obstacle *obstacle) {
    switch (result) {
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_INVALID_DEVICE:
        explain_no_cards(obstacle);
        break;
    case CUDA_ERROR_STUB_LIBRARY:
        lope_obstruct(obstacle, "Take the toolkit's stubs folder out of LD_LIBRARY_PATH",
                      "the NVIDIA driver that was found is the CUDA toolkit's stub");
        break;
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
        lope_obstruct(obstacle,
                      "Reboot if the driver was updated, and take any cuda/compat folder out of "
                      "LD_LIBRARY_PATH",
                      "the NVIDIA driver's library does not match its kernel module");
        break;
    case CUDA_ERROR_SYSTEM_NOT_READY:
        lope_obstruct(obstacle, "Start NVIDIA's fabric manager service",
                      "the NVIDIA driver says that the system is not ready");
        break;
    default:
        lope_obstruct(obstacle, "Check that nvidia-smi works; after a suspend, reload nvidia_uvm",
                      "the NVIDIA driver did not start: %s",
                      lope_cuda_describe(driver, result).text);
    }
}

bool lope_cuda_start(lope_cuda_driver *driver, lope_obstacle *obstacle) {
    if (!load(driver, obstacle))
        return false;
    CUresult result = driver->cuInit(0);
    if (result != CUDA_SUCCESS)
        explain_failed_start(driver, result, obstacle);
    return result == CUDA_SUCCESS;
}

static void format_uuid(const CUuuid *uuid, lope_card *card) {
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        size_t used = strlen(card->uuid);
        bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
        lope_format(card->uuid + used, sizeof card->uuid - used, "%s%02x", starts_group ? "-" : "",
                    (unsigned char)uuid->bytes[i]);
    }
}

static void describe_card(const lope_cuda_driver *driver, int index, lope_card *card) {
    CUdevice device = 0;
    CUuuid uuid;
    int major = 0, minor = 0, mode = 0;
    CUresult result = driver->cuDeviceGet(&device, index);
    if (result == CUDA_SUCCESS)
        result = driver->cuDeviceGetName(card->model, sizeof card->model, device);
    if (result == CUDA_SUCCESS)
        result = driver->cuDeviceTotalMem(&card->memory, device);
    if (result == CUDA_SUCCESS)
        result = driver->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                              device);
    if (result == CUDA_SUCCESS)
        result = driver->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                              device);
    if (result == CUDA_SUCCESS)
        result = driver->cuDeviceGetAttribute(&mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, device);
    card->is_gpu = true;
    if (result != CUDA_SUCCESS) {
        lope_obstruct(&card->obstacle, "Check that nvidia-smi works",
                      "the driver cannot describe it: %s", lope_cuda_describe(driver, result).text);
        return;
    }
    if (driver->cuDeviceGetUuid_v2(&uuid, device) == CUDA_SUCCESS)
        format_uuid(&uuid, card);
    lope_format(card->details, sizeof card->details, "compute capability %d.%d", major, minor);
    if (10 * major + minor < OLDEST_CAPABILITY)
        lope_obstruct(&card->obstacle, "Use a newer card, or this one through --device opencl",
                      "%s is too old: it has %s, and lope needs 7.5 or newer", card->model,
                      card->details);
    else if (mode == CU_COMPUTEMODE_PROHIBITED)
        lope_obstruct(&card->obstacle, "Allow computing on it with nvidia-smi -c DEFAULT",
                      "the compute mode of %s prohibits its use", card->model);
}

void lope_cuda_survey(lope_survey *survey) {
    lope_cuda_driver driver = {0};
    bool started = lope_cuda_start(&driver, &survey->obstacle);
    if (driver.version > 0)
        lope_format(survey->driver, sizeof survey->driver, "NVIDIA driver for CUDA %d.%d",
                    driver.version / 1000, driver.version % 1000 / 10);
    if (!started)
        return;
    int count = 0;
    CUresult result = driver.cuDeviceGetCount(&count);
    if (result != CUDA_SUCCESS)
        explain_failed_start(&driver, result, &survey->obstacle);
    else if (count == 0)
        explain_no_cards(&survey->obstacle);
    for (; survey->count < count && survey->count < LOPE_MAX_CARDS; survey->count++)
        describe_card(&driver, survey->count, &survey->cards[survey->count]);
}
