# tests/fuzz/fuzz_NAME.c is the program fuzz/NAME of the build folder. libFuzzer drives it in the
# build of `make fuzz`. In any other, replay.c does, as the test fuzz_NAME.
option(LOPE_FUZZ "Link the fuzz targets with libFuzzer (needs Clang)" OFF)

if(LOPE_FUZZ)
    # Not the kernels: what they do with a number leads nowhere new, and tracing it is slow.
    foreach(layer base config nn env store algo tune export)
        target_compile_options(lope_${layer} PRIVATE -fsanitize=fuzzer-no-link)
    endforeach()
    # Clang takes many minutes to sanitize the vector kernels. `make test-asan` has them sanitized.
    set_property(SOURCE ${cpu}/avx2.c ${avx512_kernels} ${cpu}/neon.c APPEND
                 PROPERTY COMPILE_OPTIONS -fno-sanitize=all)
endif()

set(fuzz ${PROJECT_SOURCE_DIR}/tests/fuzz)
set(driver replay)
if(LOPE_FUZZ)
    set(driver libfuzzer)
endif()
add_library(fuzz_support OBJECT ${fuzz}/${driver}.c ${fuzz}/harness.c ${fuzz}/mutate.c
                                ${fuzz}/repair.c ${fuzz}/stand_ins.c)
target_compile_definitions(fuzz_support PRIVATE _GNU_SOURCE)
target_link_libraries(fuzz_support PUBLIC lope_export)
# These go to tests/fuzz/stand_ins.c.
foreach(function lope_library_open lope_process_replace lope_process_start lope_process_ends_within
                 lope_process_ask_to_end lope_process_kill lope_process_finish lope_channel_read
                 lope_usable_memory fsync)
    target_link_options(fuzz_support INTERFACE LINKER:--wrap=${function})
endforeach()
add_custom_target(fuzz_targets)

# The test makes so many mutations of each seed.
function(lope_fuzz_target name mutations)
    add_executable(fuzz_${name} ${fuzz}/fuzz_${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
    set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY fuzz)
    add_dependencies(fuzz_targets fuzz_${name})
    if(LOPE_FUZZ)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
        return()
    endif()
    file(GLOB seeds CONFIGURE_DEPENDS ${fuzz}/seeds/${name}/* ${ARGN})
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${mutations} ${fuzz}/regressions/${name} ${seeds})
    set_tests_properties(fuzz_${name} PROPERTIES TIMEOUT 300)
endfunction()

lope_fuzz_target(experiment 50 examples/*.yaml)
lope_fuzz_target(checkpoint 40)
lope_fuzz_target(logs 100)
lope_fuzz_target(protocol 300)

# The property tests reach searchers and schedulers through this.
target_link_libraries(tools_drive_tuning PRIVATE lope_tune)
