# The comparison of every instruction set with the reference, for a cross build: it uses no cmocka.
file(GLOB support CONFIGURE_DEPENDS tests/c/compute/*.c)
list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
add_executable(test_operations tests/c/compute/test_operations.c ${support})
target_compile_definitions(test_operations PRIVATE _GNU_SOURCE)
target_link_libraries(test_operations PRIVATE lope_compute)
