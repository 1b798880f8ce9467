"""A proxy on loopback that loses requests and answers when it is told to."""

import http.client
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

LOSE_ANSWER = "lose the answer"


class UnreliableProxy(ThreadingHTTPServer):
    """Each request takes the first of `fates`, and is passed on when there is none left.

    A fate is None to pass it on, LOSE_ANSWER, a status and a body to answer with, or a function to
    call before it is passed on.
    """

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.target = urlsplit(target).netloc
        self.fates, self.requests = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        from django.db import connection

        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        fate = self.server.fates.pop(0) if self.server.fates else None
        if callable(fate):
            with closing(connection):
                fate()
        status, answer = fate if isinstance(fate, tuple) else self._passed_on(body)
        if fate != LOSE_ANSWER:
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    do_POST = do_GET

    def _passed_on(self, body):
        headers = {name: text for name, text in self.headers.items() if name != "Accept-Encoding"}
        with closing(http.client.HTTPConnection(self.server.target)) as target:
            target.request(self.command, self.path, body, headers)
            response = target.getresponse()
            return response.status, response.read()

    def log_message(self, *_):
        pass
