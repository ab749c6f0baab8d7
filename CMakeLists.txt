cmake_minimum_required(VERSION 3.18)
project(lope VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Reinforcement-learning training and hyperparameter tuning")

option(LOPE_BUILD_TESTS "Build the C tests (needs cmocka)" OFF)
option(LOPE_PYTHON "Build the Python package (needs Python's headers)" OFF)
option(LOPE_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)
option(LOPE_KERNELS_ONLY "Build only the kernels and their test, which need nothing but libc" OFF)
option(LOPE_STATIC_DEPENDENCIES "Link libyaml, Jansson, SQLite, xxHash and giflib into the command" OFF)
set(LOPE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=; any finding is fatal")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(LOPE_WARNINGS_AS_ERRORS)
    add_compile_options(-Werror)
endif()
if(LOPE_SANITIZE)
    add_compile_options(-fsanitize=${LOPE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -g1)
    add_link_options(-fsanitize=${LOPE_SANITIZE})
endif()
add_compile_definitions(LOPE_VERSION_TEXT="${PROJECT_VERSION}")
include_directories(include src)

# src/NAME/*.c is the static library lope_NAME, which uses the libraries listed after it.
function(lope_layer name)
    file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.c)
    list(FILTER sources EXCLUDE REGEX "/src/cli/main\\.c$")
    add_library(lope_${name} STATIC ${sources})
    target_link_libraries(lope_${name} PUBLIC ${ARGN})
endfunction()

# Each FOLDER/NAME.c is the program OUTPUT/NAME of the build folder, and the target OUTPUT_NAME.
function(lope_programs folder output)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
    foreach(source ${sources})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${output}_${name} ${source})
        target_link_libraries(${output}_${name} PRIVATE ${ARGN})
        set_target_properties(${output}_${name} PROPERTIES
                              OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${output})
    endforeach()
endfunction()

# Each FOLDER/NAME.c is the environment plugin plugins/NAME.so, and the target plugins_NAME.
function(lope_plugins folder)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
    foreach(source ${sources})
        get_filename_component(name ${source} NAME_WE)
        add_library(plugins_${name} MODULE ${source})
        target_link_libraries(plugins_${name} PRIVATE m)
        set_target_properties(plugins_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                              LIBRARY_OUTPUT_DIRECTORY plugins C_VISIBILITY_PRESET default)
    endforeach()
endfunction()

find_package(Threads REQUIRED)
set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})
lope_layer(base ${system_libraries})
target_compile_definitions(lope_base PRIVATE _GNU_SOURCE)
lope_layer(compute lope_base)
include(cmake/compute.cmake)

if(LOPE_KERNELS_ONLY)
    include(cmake/kernel-test.cmake)
    return()
endif()

include(cmake/dependencies.cmake)
lope_layer(config ${dependencies} lope_base)
lope_layer(nn lope_compute lope_config)
lope_layer(env lope_compute lope_config)
lope_layer(store lope_config)
lope_layer(algo lope_nn lope_env lope_store)
lope_layer(tune lope_algo)
lope_layer(api lope_tune)
lope_layer(export lope_tune ${gif_library})
lope_layer(cli lope_export)

# The report's page is put together from src/export/page, and embedded as lope_report_page.
file(GLOB page_files CONFIGURE_DEPENDS src/export/page/*)
set(page ${PROJECT_BINARY_DIR}/generated/report_page)
add_custom_command(OUTPUT ${page}.c BYPRODUCTS ${page}.html
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/src/export/page
                           -DOUTPUT=${page}.html -P ${PROJECT_SOURCE_DIR}/cmake/page.cmake
                   COMMAND ${CMAKE_COMMAND} -DINPUT=${page}.html -DSYMBOL=lope_report_page
                           -DOUTPUT=${page}.c -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
                   DEPENDS ${page_files} cmake/page.cmake cmake/embed.cmake VERBATIM)
target_sources(lope_export PRIVATE ${page}.c)

# Where the command looks for .venv. A build that is made to travel names no folder of this machine.
set(checkout ${PROJECT_SOURCE_DIR})
if(SKBUILD OR LOPE_STATIC_DEPENDENCIES)
    set(checkout "")
endif()
set_property(SOURCE src/cli/handover.c PROPERTY COMPILE_DEFINITIONS LOPE_CHECKOUT="${checkout}")

add_executable(lope src/cli/main.c)
target_link_libraries(lope PRIVATE lope_cli)

# liblope holds every layer but the command line. Only what is marked LOPE_API is exported.
foreach(layer base config compute nn env store algo tune api)
    list(APPEND library_objects $<TARGET_OBJECTS:lope_${layer}>)
endforeach()
add_library(lope_static STATIC ${library_objects})
add_library(lope_shared SHARED ${library_objects})
target_link_libraries(lope_shared PRIVATE PkgConfig::DEPENDENCIES ${system_libraries})
set_target_properties(lope_static lope_shared PROPERTIES OUTPUT_NAME lope LINKER_LANGUAGE C)
set_target_properties(lope_shared PROPERTIES
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

lope_programs(examples examples lope_shared)
lope_plugins(examples/plugin)
lope_programs(bench bench lope_compute)
target_link_libraries(bench_acting PRIVATE lope_shared)
target_link_libraries(bench_replay PRIVATE lope_algo)
target_link_libraries(bench_search PRIVATE lope_tune)
target_link_libraries(bench_span PRIVATE lope_cli -Wl,--wrap=lope_team_run,--wrap=lope_team_barrier)
target_link_libraries(bench_atari_update PRIVATE lope_env lope_nn)

if(LOPE_PYTHON)
    include(cmake/python.cmake)
endif()
include(cmake/install.cmake)
if(LOPE_BUILD_TESTS)
    enable_testing()
    include(cmake/tests.cmake)
else()
    include(cmake/kernel-test.cmake)
    set_target_properties(test_operations PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
