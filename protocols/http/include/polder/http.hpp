// HTTP/1.1: a server with blocking-style handlers, and a client.
#pragma once

#include <polder/http/client.hpp>
#include <polder/http/events.hpp>
#include <polder/http/files.hpp>
#include <polder/http/router.hpp>
#include <polder/http/server.hpp>
#include <polder/http/url.hpp>
