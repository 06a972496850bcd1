#pragma once

#include <polder/tcp.hpp>

/// Passes messages from `POST /messages` to `GET /messages`, each at most once, until the listener is closed.
polder::Result<> serve_mailbox(polder::TcpListener& listener);
