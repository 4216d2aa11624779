"""A stand-in for the internet, on loopback: a folder served over HTTP and HTTPS, behind a proxy.

The proxy plays the user's own. It takes every host for the folder, so no name is ever looked up.
"""

import select
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from harness.programs import need


class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        self.server.seen.append(path)
        return super().translate_path(urlsplit(path).path)

    def do_POST(self):
        self.server.seen.append(f"POST {self.path}")
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"got " + body)

    def do_CONNECT(self):
        self.server.seen.append(f"CONNECT {self.path}")
        self.send_response(200)
        self.end_headers()
        onward = self.server.server_address if self.path.endswith(":80") else self.server.secure
        with socket.create_connection(onward) as far, suppress(OSError):
            other = {self.connection: far, far: self.connection}
            while ready := select.select(list(other), [], [], 20)[0]:
                if not (data := ready[0].recv(65536)):
                    break
                other[ready[0]].sendall(data)

    def log_message(self, *_):
        pass


class Internet:
    def __init__(self, world):
        self.folder, self.seen = world.root / "internet", []
        self.folder.mkdir()
        self.certificate, key = world.root / "certificate.pem", world.root / "key.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        names = ["-addext", "subjectAltName=DNS:registry.test,IP:127.0.0.2"]
        files = ["-keyout", key, "-out", self.certificate]
        subprocess.run([need("openssl"), *request.split(), *names, *files], capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, key)

        # The sandbox keeps 127.0.0.1 for itself, but sends 127.0.0.2 to its proxy.
        handler = partial(Handler, directory=self.folder)
        plain, secure = (ThreadingHTTPServer(("127.0.0.2", 0), handler) for _ in range(2))
        secure.socket = tls.wrap_socket(secure.socket, server_side=True)
        for server in (plain, secure):
            server.seen, server.secure = self.seen, secure.server_address
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            world.enter_context(server)
            world.callback(server.shutdown)
        self.http = f"http://127.0.0.2:{plain.server_port}"
        self.https = f"https://127.0.0.2:{secure.server_port}"
        world.env |= dict.fromkeys(("CURL_CA_BUNDLE", "GIT_SSL_CAINFO"), str(self.certificate))
        world.env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), self.http)
