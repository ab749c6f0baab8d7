# The GPU back ends. Their kernels are embedded and their drivers are loaded at run time, so neither
# adds a library that the program needs. Each is left out, with a message, if its tools are missing.
option(LOPE_CUDA "Build the CUDA back end, if nvcc 12 or newer is found" ON)
option(LOPE_OPENCL "Build the OpenCL back end, if its headers are found" ON)
set(LOPE_CUDA_ARCHITECTURES "" CACHE STRING
    "Compute capabilities to compile for, such as 75;80. Empty: one of each generation")
set(LOPE_NVCC_FLAGS "" CACHE STRING "Further flags for nvcc, as a list")

file(GLOB kernel_headers CONFIGURE_DEPENDS src/compute/kernels/*.h src/formula/*.h)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# Adds the back end in src/compute/NAME, with `input` embedded as the array lope_NAME_kernels.
function(lope_gpu_back_end name input headers)
    set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
    add_custom_command(OUTPUT ${generated}/${name}_kernels.c
                       COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DSYMBOL=lope_${name}_kernels
                               -DINCLUDES=${PROJECT_SOURCE_DIR}/src
                               -DOUTPUT=${generated}/${name}_kernels.c -P ${script}
                       DEPENDS ${input} ${kernel_headers} ${script} VERBATIM)
    file(GLOB sources CONFIGURE_DEPENDS src/compute/${name}/*.c)
    target_sources(lope_compute PRIVATE ${sources} ${generated}/${name}_kernels.c)
    target_include_directories(lope_compute SYSTEM PRIVATE ${headers})
    string(TOUPPER ${name} capitals)
    target_compile_definitions(lope_compute PRIVATE LOPE_WITH_${capitals})
endfunction()

find_path(LOPE_OPENCL_HEADERS CL/cl.h)
if(LOPE_OPENCL AND LOPE_OPENCL_HEADERS)
    lope_gpu_back_end(opencl ${PROJECT_SOURCE_DIR}/src/compute/kernels/kernels.h
                      ${LOPE_OPENCL_HEADERS})
else()
    message(NOTICE "lope: leaving out OpenCL (AMD and Intel GPUs). It needs CL/cl.h and LOPE_OPENCL=ON.")
endif()

find_program(LOPE_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda
             PATH_SUFFIXES bin)
set(LOPE_CUDA_HEADERS "")
if(LOPE_CUDA AND LOPE_NVCC)
    execute_process(COMMAND ${LOPE_NVCC} --version OUTPUT_VARIABLE about ERROR_QUIET)
    string(REGEX MATCH "release ([0-9]+\\.[0-9]+)" about "${about}")
    set(nvcc_version "${CMAKE_MATCH_1}")
    get_filename_component(toolkit ${LOPE_NVCC} REALPATH)
    get_filename_component(toolkit ${toolkit}/../.. ABSOLUTE)
    file(GLOB cuda_h ${toolkit}/include/cuda.h ${toolkit}/targets/*/include/cuda.h)
    if(cuda_h AND nvcc_version VERSION_GREATER_EQUAL 12)
        list(GET cuda_h 0 cuda_h)
        get_filename_component(LOPE_CUDA_HEADERS ${cuda_h} DIRECTORY)
    endif()
endif()
if(NOT LOPE_CUDA_HEADERS)
    message(NOTICE "lope: leaving out CUDA (NVIDIA GPUs). It needs nvcc 12 or 13 and LOPE_CUDA=ON.")
    return()
endif()

# Code for one card runs on the later cards of its generation, and PTX serves future generations.
set(architectures ${LOPE_CUDA_ARCHITECTURES})
if(NOT architectures)
    set(architectures 75 80 90)
    if(nvcc_version VERSION_GREATER_EQUAL 12.8)
        list(APPEND architectures 100 120)
    endif()
endif()
set(targets "")
foreach(architecture ${architectures})
    set(source ${architecture})
    if(architecture GREATER 80)
        set(source 80) # the kernels use nothing newer
    endif()
    list(APPEND targets -gencode arch=compute_${source},code=sm_${architecture})
endforeach()
list(APPEND targets -gencode arch=compute_80,code=compute_80)

# Division is within 2 units in the last place, as in OpenCL, and has no slow path.
set(cuda_kernels ${PROJECT_SOURCE_DIR}/src/compute/cuda/kernels.cu)
add_custom_command(OUTPUT ${generated}/kernels.fatbin
                   COMMAND ${LOPE_NVCC} -std=c++17 -prec-div=false -fatbin -Xfatbin=-compress-all
                           --threads 0 ${targets} ${LOPE_NVCC_FLAGS} -I${PROJECT_SOURCE_DIR}/src
                           ${cuda_kernels} -o ${generated}/kernels.fatbin
                   DEPENDS ${cuda_kernels} ${kernel_headers}
                   COMMENT "Compiling the CUDA kernels with nvcc ${nvcc_version}" VERBATIM)
lope_gpu_back_end(cuda ${generated}/kernels.fatbin ${LOPE_CUDA_HEADERS})
