# The comparison of every back end with the reference, for builds that have no cmocka.
file(GLOB support CONFIGURE_DEPENDS tests/c/compute/*.c)
list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
add_executable(test_operations tests/c/compute/test_operations.c ${support})
target_compile_definitions(test_operations PRIVATE _GNU_SOURCE)
target_link_libraries(test_operations PRIVATE lope_compute)
