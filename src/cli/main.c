#include "cli/cli.h"

#include <stddef.h>

int main(int argc, char **argv) {
    return lope_cli_main(argc, argv, NULL);
}
