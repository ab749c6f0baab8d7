pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

lope_plugins(tests/plugins)
lope_programs(tests/tools tools lope_algo)

# A locale with a decimal comma, made here so that the system's locales need no change.
set(locales ${PROJECT_BINARY_DIR}/locales)
file(MAKE_DIRECTORY ${locales})
add_custom_command(OUTPUT ${locales}/de_DE.UTF-8/LC_NUMERIC
                   COMMAND localedef -i de_DE -f UTF-8 ${locales}/de_DE.UTF-8 VERBATIM)
add_custom_target(comma_locale ALL DEPENDS ${locales}/de_DE.UTF-8/LC_NUMERIC)

# Builds what `ctest -L threads` runs: the tests with "thread" in their name.
add_custom_target(threaded_tests)

# tests/c/LAYER/test_NAME.c is the program test_NAME, linked with that layer and with the other
# C files of its folder.
file(GLOB tests CONFIGURE_DEPENDS tests/c/*/test_*.c)
foreach(test ${tests})
    get_filename_component(name ${test} NAME_WE)
    get_filename_component(folder ${test} DIRECTORY)
    get_filename_component(layer ${folder} NAME)
    file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
    if(support AND NOT TARGET support_${layer})
        add_library(support_${layer} OBJECT ${support})
        target_compile_definitions(support_${layer} PRIVATE _GNU_SOURCE)
        target_link_libraries(support_${layer} PRIVATE lope_${layer} PkgConfig::CMOCKA)
    endif()
    add_executable(${name} ${test})
    target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
    target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:support_${layer}>
                                          lope_${layer} PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300
                         ENVIRONMENT "LOCPATH=${locales};LOPE_BUILD=${PROJECT_BINARY_DIR}")
    if(name MATCHES thread)
        set_tests_properties(${name} PROPERTIES LABELS threads)
        add_dependencies(threaded_tests ${name})
    endif()
endforeach()

# A sanitized library links only into programs that are sanitized too.
if(NOT LOPE_SANITIZE)
    add_test(NAME test_install COMMAND sh ${PROJECT_SOURCE_DIR}/tests/install.sh
             ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR} ${PROJECT_VERSION})
    set_tests_properties(test_install PROPERTIES TIMEOUT 300 ENVIRONMENT "CC=${CMAKE_C_COMPILER}")
endif()

if(LOPE_CUDA_HEADERS)
    add_subdirectory(tests/cuda_stand_in cuda_stand_in)
endif()

include(cmake/fuzz.cmake)
