"""A reverse proxy on loopback, which serves a real service under a path prefix, and can lose its replies."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/behind/proxy"


@contextmanager
def proxy(service, *, hang=(), fail_once=()):
    """Yields its address, and the path and body of each request. Every one under the prefix is passed on."""
    requests, closing, to_fail = [], threading.Event(), set(fail_once)

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(PREFIX):
                return self.send_error(404)
            path = self.path.removeprefix(PREFIX)
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            requests.append((path, body))
            reply = service.request(self.command, path, content=body, headers=self.headers.items())
            if path in hang:
                return closing.wait()
            if path in to_fail:
                to_fail.remove(path)
                return self.send_error(502)
            self.send_response_only(reply.status_code)
            for name, value in reply.headers.items():
                if name != "transfer-encoding":
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}", requests
        finally:
            closing.set()
            server.shutdown()
