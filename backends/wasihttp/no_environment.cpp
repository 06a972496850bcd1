// `NO_ENVIRONMENT` links this file, and the component then imports only what the `service` world has.
#include <host.h>

extern "C" {
int polder_no_environment;  // What the linker is asked for.
void polder_get_environment(host_list_tuple2_string_string_t* variables) { *variables = {}; }
}
