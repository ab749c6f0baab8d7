// What a wheel's copy of Jansson has in place of stdin: see dependencies.cmake.
__attribute__((visibility("hidden"))) void *const lope_no_stdin = 0;
