"""Keep a network namespace alive, and make sockets in it for the supervisor.

Stdin is a socket. It gets the namespaces and their counters first, then a new socket for each
request of two bytes, the family and the type. Its end, as at a kill -9, ends this too.
"""

import _socket as socket  # `socket` would double the time that this takes to start
import os
import sys


def send(channel: socket.socket, *descriptors: int) -> None:
    packed = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors)
    channel.sendmsg([b"!"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, packed)] if packed else [])


def main() -> None:
    channel = socket.socket(fileno=0)
    files = ("ns/user", "ns/net", "net/snmp")
    send(channel, *(os.open(f"/proc/self/{file}", os.O_RDONLY) for file in files))
    while request := channel.recv(2):
        try:
            made = socket.socket(request[0], request[1])
        except OSError:  # the machine has no IPv6
            send(channel)
        else:
            send(channel, made.fileno())
            made.close()


if __name__ == "__main__":
    main()
