#include "cli/cli.h"

int main(int argc, char **argv) {
    return lope_cli_main(argc, argv);
}
