"""A TCP proxy between the replicas and Redis, which can lose or delay replies, or change its target."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self.dropping, self.delay_seconds = False, 0.0
        self.target_port = target_port  # a change leaves open connections as they are, as one in DNS does
        self._listener, self._clients = socket.create_server(("127.0.0.1", 0)), set()
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        _shut(self._listener)
        for client in self._clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self.target_port))
                except OSError:
                    client.close()
                    continue
                self._clients.add(client)
                for ends in [(client, server, False), (server, client, True)]:
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, are_replies):
        with suppress(OSError):
            while (data := source.recv(2**16)) and not (are_replies and self.dropping):
                if are_replies and self.delay_seconds:
                    time.sleep(self.delay_seconds)
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        self._clients.discard(source)
        _shut(source)


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
