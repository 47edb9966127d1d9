"""A reverse proxy on loopback. It can speak HTTPS, serve under a sub-path, and cut a connection."""

import ssl
import subprocess
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Proxy(ThreadingHTTPServer):
    def __init__(self, prefix, tls):
        super().__init__(("127.0.0.1", 0), Forwarder)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.prefix, self.url = prefix, f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{prefix}"
        self.site = None  # where requests go
        self.loses_request = self.loses_reply = lambda path: False
        self.drops_header = None
        self.strays = []  # requests from outside the sub-path

    def handle_error(self, request, client_address):
        """Browsers drop connections whenever they like."""


class Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.startswith(f"{proxy.prefix}/"):
            proxy.strays.append(self.path)
            self.send_error(404)
            return
        if proxy.loses_request(path := self.path.removeprefix(proxy.prefix)):
            return
        with closing(HTTPConnection(urlsplit(proxy.site.url).netloc)) as upstream:
            upstream.request(self.command, path, body, dict(self.headers))
            reply = upstream.getresponse()
            content = reply.read()
        if not proxy.loses_reply(path):
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name != proxy.drops_header:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = forward

    def log_message(self, *_):
        pass


def own_certificate(folder):
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=127.0.0.1"
    command = f"openssl {making} -keyout key.pem -out certificate.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "certificate.pem", folder / "key.pem")
    return tls


@contextmanager
def running_proxy(prefix="", tls=None):
    with Proxy(prefix, tls) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,)).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
