// Mbed TLS includes this file by name. `library.cpp` puts a `std::mutex` behind the pointer.
#pragma once

typedef struct mbedtls_threading_mutex_t {
  void* mutex;
} mbedtls_threading_mutex_t;
