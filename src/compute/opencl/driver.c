// Finding OpenCL's devices, and explaining each way in which that fails.
#include "compute/opencl/driver.h"

#include "base/library.h"

static const char install_driver[] =
    "Install the GPU maker's OpenCL driver, such as intel-opencl-icd or AMD's ROCm runtime";

static bool load(lope_opencl_driver *driver, lope_obstacle *obstacle) {
    lope_library *library = NULL; // never closed: drivers have threads and exit handlers
    lope_error error;
    if (lope_library_open(LOPE_OPENCL_LIBRARY, &library, &error) != LOPE_OK) {
        lope_obstruct(obstacle, install_driver, "there is no OpenCL library (%.200s)",
                      error.message);
        return false;
    }
    const char *missing = NULL;
#define LOAD(name)                                                                                 \
    driver->name = (__typeof__(name) *)lope_library_function(library, #name);                      \
    missing = driver->name ? missing : #name;
    LOPE_OPENCL_FUNCTIONS(LOAD)
    if (missing)
        lope_obstruct(obstacle, install_driver, "the OpenCL library is older than 1.2: it lacks %s",
                      missing);
    return !missing;
}

bool lope_opencl_start(lope_opencl_driver *driver, lope_obstacle *obstacle) {
    if (!load(driver, obstacle))
        return false;
    cl_platform_id platforms[LOPE_MAX_CARDS];
    cl_uint platform_count = 0;
    if (driver->clGetPlatformIDs(LOPE_MAX_CARDS, platforms, &platform_count) != CL_SUCCESS)
        platform_count = 0;
    for (cl_uint i = 0; i < platform_count && i < LOPE_MAX_CARDS; i++) {
        cl_uint room = (cl_uint)(LOPE_MAX_CARDS - driver->count), found = 0;
        if (room > 0 &&
            driver->clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room,
                                   driver->devices + driver->count, &found) == CL_SUCCESS)
            driver->count += (int)(found < room ? found : room);
    }
    if (platform_count == 0)
        lope_obstruct(obstacle, install_driver, "no OpenCL driver is installed");
    else if (driver->count == 0)
        lope_obstruct(
            obstacle,
            "Check that this user may open the GPU (the render and video groups), and that "
            "a container was given it",
            "the OpenCL drivers see no device");
    return driver->count > 0;
}

static void find_obstacle(const lope_opencl_driver *driver, cl_device_id device, lope_card *card) {
    char language[256] = "";
    size_t group_size = 0;
    cl_bool available = CL_FALSE, compiles = CL_FALSE;
    LOPE_OPENCL_PROPERTY(driver, device, CL_DEVICE_OPENCL_C_VERSION, language);
    LOPE_OPENCL_PROPERTY(driver, device, CL_DEVICE_MAX_WORK_GROUP_SIZE, group_size);
    LOPE_OPENCL_PROPERTY(driver, device, CL_DEVICE_AVAILABLE, available);
    LOPE_OPENCL_PROPERTY(driver, device, CL_DEVICE_COMPILER_AVAILABLE, compiles);
    if (!available || !compiles)
        lope_obstruct(&card->obstacle, install_driver, "its driver says that %s is not available",
                      available ? "the compiler" : card->model);
    else if (strcmp(language, "OpenCL C 1.2") < 0)
        lope_obstruct(&card->obstacle, install_driver,
                      "the driver of %s is too old: it has %.40s, and lope needs 1.2", card->model,
                      language);
    else if (group_size < GROUP_SIZE)
        lope_obstruct(&card->obstacle, "Use another device",
                      "%s is too small: it runs groups of %zu threads, and lope needs %d",
                      card->model, group_size, GROUP_SIZE);
}

void lope_opencl_describe(const lope_opencl_driver *driver, int index, lope_card *card) {
    cl_device_id device = driver->devices[index];
    char text[1024] = "unnamed";
    cl_platform_id platforms[1] = {NULL};
    cl_device_type type = 0;
    cl_ulong memory = 0;
    cl_bool shares_memory = CL_FALSE;
    LOPE_OPENCL_PROPERTY(driver, device, CL_DEVICE_NAME, text);
    lope_format(card->model, sizeof card->model, "%s", text);
    if (LOPE_OPENCL_PROPERTY(driver, device, CL_DEVICE_PLATFORM, platforms) == CL_SUCCESS &&
        driver->clGetPlatformInfo(platforms[0], CL_PLATFORM_NAME, sizeof text, text, NULL) ==
            CL_SUCCESS)
        lope_format(card->details, sizeof card->details, "%s", text);
    LOPE_OPENCL_PROPERTY(driver, device, CL_DEVICE_TYPE, type);
    LOPE_OPENCL_PROPERTY(driver, device, CL_DEVICE_GLOBAL_MEM_SIZE, memory);
    LOPE_OPENCL_PROPERTY(driver, device, CL_DEVICE_HOST_UNIFIED_MEMORY, shares_memory);
    card->memory = (size_t)memory;
    card->is_gpu =
        (type & CL_DEVICE_TYPE_GPU) && !(type & CL_DEVICE_TYPE_CPU); // a simulator is both
    card->is_built_in = shares_memory;
    find_obstacle(driver, device, card);
}

void lope_opencl_survey(lope_survey *survey) {
    lope_opencl_driver driver = {0};
    if (!lope_opencl_start(&driver, &survey->obstacle))
        return;
    lope_format(survey->driver, sizeof survey->driver, "OpenCL");
    for (; survey->count < driver.count; survey->count++)
        lope_opencl_describe(&driver, survey->count, &survey->cards[survey->count]);
}
