// No environment: it only leaves the file "ran" in the working folder when it is loaded.
#include <stdio.h>

__attribute__((constructor)) static void mark(void) {
    FILE *file = fopen("ran", "w");
    if (file)
        (void)fclose(file);
}
