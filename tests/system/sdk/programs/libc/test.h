// What wasi-libc's tests expect of their harness, which its source archive lacks.
#pragma once

#include <stdio.h>

static int t_status;

#define t_error(...) (t_status = 1, fprintf(stderr, __VA_ARGS__))
