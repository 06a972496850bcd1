// gRPC, server and client, with no generated stubs.
#pragma once

#include <polder/grpc/client.hpp>
#include <polder/grpc/server.hpp>
