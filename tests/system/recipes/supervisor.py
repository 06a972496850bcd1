"""Holds a listening socket as systemd does, and restarts a program on it for each line of input."""

import os
import socket
import subprocess
import sys

listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
os.dup2(listener.fileno(), 3)
print("port", listener.getsockname()[1], flush=True)
command = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$0"', sys.argv[1]]
line = "start"
while line:
    with subprocess.Popen(command, pass_fds=[3], stdin=subprocess.DEVNULL) as service:
        line = sys.stdin.readline()
        service.terminate()
