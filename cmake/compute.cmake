# The back ends of src/compute. Each instruction set is one file with its own flags, and the
# library picks between them at run time.
set(cpu ${PROJECT_SOURCE_DIR}/src/compute/cpu)
set(cpu_kernels ${cpu}/plain.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    set(avx512_kernels ${cpu}/avx512.c ${cpu}/bf16.c ${cpu}/bf16_emulated.c)
    list(APPEND cpu_kernels ${cpu}/avx2.c ${avx512_kernels})
    set_source_files_properties(${cpu}/avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
    set_source_files_properties(${avx512_kernels} PROPERTIES COMPILE_OPTIONS
                                "-mavx512f;-mavx512dq;-mavx512vl;-mfma")
    set_property(SOURCE ${cpu}/bf16.c APPEND PROPERTY COMPILE_OPTIONS -mavx512bw -mavx512bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    list(APPEND cpu_kernels ${cpu}/neon.c)
endif()
# ISO C forbids fused multiply-adds unless asked.
set_property(SOURCE ${cpu_kernels} APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast -fno-math-errno)
target_sources(lope_compute PRIVATE ${cpu}/cpu.c ${cpu}/executor.c ${cpu}/plan.c ${cpu_kernels})

file(GLOB gpu_sources CONFIGURE_DEPENDS src/compute/gpu/*.c)
target_sources(lope_compute PRIVATE ${gpu_sources})
if(NOT LOPE_KERNELS_ONLY)
    include(cmake/gpu.cmake)
endif()
