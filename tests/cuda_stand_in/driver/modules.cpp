// Modules, and launching their kernels.
#include "card/grid.h"
#include "driver/image.h"
#include "driver/memory.h"
#include "driver/streams.h"

#include <cstring>

struct CUmod_st : stand_in::Object {
    static constexpr const char *called = "module";
    stand_in::Signatures kernels;
    std::vector<CUfunction> functions;
};

struct CUfunc_st : stand_in::Object {
    static constexpr const char *called = "function";
    CUmodule module = nullptr;
    const stand_in::HostKernel *kernel = nullptr;
    size_t most_threads = 0;
};

namespace stand_in {

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    Call call(__func__, Needs::context);
    CUmodule &result = result_at(module);
    Signatures kernels;
    if (call.fail(read_image(image, current_context()->card->capability, kernels)) ==
        CUDA_SUCCESS) {
        result = create<CUmod_st>();
        result->kernels = kernels;
    }
    return call.result();
}

CUresult cuModuleUnload(CUmodule module) {
    Call call(__func__, Needs::context);
    destroy_unused(checked(module));
    for (CUfunction function : module->functions)
        function->alive = false;
    return call.result();
}

// The same source, as the host's compiler built it.
static const HostKernel *host_kernel_for(const std::string &name, const Signature &signature) {
    for (const std::vector<HostKernel> *kernels : {&lope_kernels(), &probe_kernels()}) {
        for (const HostKernel &kernel : *kernels) {
            if (kernel.name == name) {
                require(kernel.parameter_sizes == signature.parameter_sizes, "the parameters of ",
                        name, " have other sizes in the image than on the host");
                return &kernel;
            }
        }
    }
    violation(join("the stand-in has no host build of ", name));
}

// The driver loads a kernel when it is first looked for.
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    Call call(__func__, Needs::context);
    require(name, "the name is NULL");
    CUfunction &result = result_at(function);
    call.note("kernel", name);
    auto found = checked(module).kernels.find(name);
    if (call.failed() || found == module->kernels.end())
        return call.fail(CUDA_ERROR_NOT_FOUND);
    result = create<CUfunc_st>();
    result->module = module;
    result->kernel = host_kernel_for(name, found->second);
    result->most_threads = found->second.most_threads;
    module->functions.push_back(result);
    return CUDA_SUCCESS;
}

static void require_within(const char *what, Extent extent, Extent most) {
    require(volume_of(extent) > 0 && extent.x <= most.x && extent.y <= most.y && extent.z <= most.z,
            "a ", what, " cannot be ", extent.x, " x ", extent.y, " x ", extent.z);
}

struct Arguments {
    std::vector<std::vector<char>> values;
    std::vector<Allocation *> memory; // that they point into
};

// Nothing says how many there are, or how large. But memcpy lets AddressSanitizer check both.
static Arguments copy_arguments(const HostKernel &kernel, void **given) {
    std::vector<void *> places(kernel.parameter_sizes.size());
    require(given, "the kernel takes ", places.size(), " parameters, and is given none");
    memcpy(places.data(), given, places.size() * sizeof(void *));
    Arguments arguments;
    for (size_t i = 0; i < places.size(); i++) {
        require(places[i], "parameter ", i, " is missing");
        std::vector<char> &value = arguments.values.emplace_back(kernel.parameter_sizes[i]);
        memcpy(value.data(), places[i], value.size());
        if (kernel.is_pointer[i]) {
            CUdeviceptr address = 0;
            memcpy(&address, value.data(), sizeof address);
            arguments.memory.push_back(device_range(address, 1));
            char *bytes = bytes_at(address);
            memcpy(value.data(), &bytes, sizeof bytes);
        }
    }
    return arguments;
}

Work kernel_work(Call &call, const CUDA_KERNEL_NODE_PARAMS &launch) {
    CUfunction function = launch.func;
    const HostKernel *kernel = checked(function).kernel;
    call.note("kernel", kernel->name);
    Extent grid = {launch.gridDimX, launch.gridDimY, launch.gridDimZ};
    Extent block = {launch.blockDimX, launch.blockDimY, launch.blockDimZ};
    require_within("grid", grid, {0x7FFFFFFF, 65535, 65535});
    require_within("block", block, {1024, 1024, 64});
    require(volume_of(block) <= function->most_threads, "a block of ", volume_of(block),
            " threads is beyond the kernel's bound of ", function->most_threads);
    require(launch.sharedMemBytes == 0 && !launch.extra,
            "the stand-in has no dynamic shared memory and no `extra`");

    Arguments arguments = copy_arguments(*kernel, launch.kernelParams);
    std::vector<Object *> uses(arguments.memory.begin(), arguments.memory.end());
    uses.push_back(function->module);
    auto run = [kernel, grid, block, arguments = std::move(arguments)] {
        const char *waiting = blame(kernel->name);
        run_grid(*kernel, grid, block, arguments.values.data());
        for (const Allocation *allocation : arguments.memory)
            require_clean_margins(*allocation);
        blame(waiting);
    };
    return {std::move(run), uses};
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    Call call(__func__, Needs::context);
    return enqueue(call, stream,
                   kernel_work(call, {function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                      shared_bytes, parameters, extra, nullptr, nullptr}));
}

} // namespace stand_in
