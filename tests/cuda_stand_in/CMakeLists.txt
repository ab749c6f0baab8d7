# BUILD/cuda_stand_in/libcuda.so.1 stands in for NVIDIA's driver when its folder is on LD_LIBRARY_PATH.
#   driver/     the API: it checks the documented rules, and does queued work as late as they allow
#   card/       runs kernels, compiled as host C++ with the headers of shim/
#   self_test/  breaks each rule
# driver/scenario.h lists the variables that say what machine it pretends to be.
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# Like a real driver it is never sanitized: AddressSanitizer would not follow its changes of stack.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wall;-Wextra;-Wshadow" LINK_OPTIONS "")
if(LOPE_WARNINGS_AS_ERRORS)
    add_compile_options(-Werror)
endif()
include_directories(.)

# card/faults.cpp answers these two sanitizers' calls.
add_library(stand_in_kernels OBJECT card/lope_kernels.cpp self_test/probe_kernels.cpp)
target_include_directories(stand_in_kernels SYSTEM PRIVATE shim)
target_compile_options(stand_in_kernels PRIVATE -O2 -fno-strict-aliasing -fno-math-errno
                       -Wno-unknown-pragmas -fsanitize=alignment,bounds -fno-sanitize-recover=all)

file(GLOB driver CONFIGURE_DEPENDS driver/*.cpp)
add_library(cuda_stand_in SHARED ${driver} report.cpp card/faults.cpp card/fiber.c card/grid.cpp
            card/tensor_core.cpp $<TARGET_OBJECTS:stand_in_kernels>)
target_include_directories(cuda_stand_in SYSTEM PUBLIC ${LOPE_CUDA_HEADERS})
target_link_libraries(cuda_stand_in PRIVATE ${system_libraries})
target_link_options(cuda_stand_in PRIVATE LINKER:--no-undefined)
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)

# Code for 8.0 and PTX, so that a 7.5 card has neither and a 9.0 card has only the PTX.
set(probes ${CMAKE_CURRENT_SOURCE_DIR}/self_test/probes.cu)
add_custom_command(OUTPUT probes.fatbin
                   COMMAND ${LOPE_NVCC} -std=c++17 -fatbin -arch=sm_80 ${LOPE_NVCC_FLAGS} ${probes}
                           -o probes.fatbin
                   DEPENDS ${probes} VERBATIM)
add_executable(test_cuda_stand_in self_test/test_cuda_stand_in.c self_test/rig.c
               self_test/violations.c self_test/behaviours.c probes.fatbin)
target_compile_definitions(test_cuda_stand_in PRIVATE _GNU_SOURCE
                           PROBES="${CMAKE_CURRENT_BINARY_DIR}/probes.fatbin")
target_link_libraries(test_cuda_stand_in PRIVATE cuda_stand_in ${system_libraries})

add_test(NAME test_cuda_stand_in COMMAND test_cuda_stand_in)
add_test(NAME test_operations_on_cuda_stand_in COMMAND test_operations --quick cuda)
set_tests_properties(test_cuda_stand_in test_operations_on_cuda_stand_in PROPERTIES TIMEOUT 300
                     ENVIRONMENT "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR};CUDA_VISIBLE_DEVICES=0")
