"""A TCP proxy between the replicas and Redis, which can lose or delay Redis's replies."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self.dropping, self.delay_seconds = False, 0.0
        self._target, self._listener = ("127.0.0.1", target_port), socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        _shut(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(self._target)
                except OSError:
                    client.close()
                    continue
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
        _shut(source)


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
