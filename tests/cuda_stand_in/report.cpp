#include "report.h"

#include <cstdio>
#include <cstdlib>
#include <sys/resource.h>
#include <utility>

namespace stand_in {

static const char *blamed = "the program";
static FILE *log_file;

// The file's existence shows that the library was loaded.
__attribute__((constructor)) static void open_log() {
    const char *path = getenv("CUDA_STAND_IN_LOG");
    log_file = path ? fopen(path, "w") : nullptr;
}

void log_line(const std::string &line) {
    if (log_file)
        fprintf(log_file, "%s\n", line.c_str());
}

const char *blame(const char *culprit) {
    return std::exchange(blamed, culprit);
}

void violation(const std::string &rule) {
    fprintf(stderr, "CUDA stand-in: violation in %s: %s\n", blamed, rule.c_str());
    if (log_file)
        fflush(log_file);
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    abort();
}

} // namespace stand_in
