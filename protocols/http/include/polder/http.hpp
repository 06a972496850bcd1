// HTTP/1.1 and HTTP/2: a server with blocking-style handlers, and a client.
#pragma once

#include <polder/http/client.hpp>
#include <polder/http/copy.hpp>
#include <polder/http/events.hpp>
#include <polder/http/files.hpp>
#include <polder/http/form.hpp>
#include <polder/http/format.hpp>
#include <polder/http/middleware.hpp>
#include <polder/http/proxy.hpp>
#include <polder/http/router.hpp>
#include <polder/http/server.hpp>
#include <polder/http/url.hpp>
