"""An S3 server of our own on the loopback interface, whose answers a test can watch and spoil."""

import logging
import threading
from contextlib import contextmanager

BUSY = b"<Error><Code>Unavailable</Code><Message>Try again</Message></Error>"
# With these, the client looks for no credentials and no region, in files or on the network.
ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "AWS_DEFAULT_REGION": "us-east-1",
    "NO_PROXY": "127.0.0.1",
}


class Server:
    def __init__(self, application):
        self._application = application
        #: It gets each request's method, path and range, and says whether that is to fail.
        self.fails = lambda *_: False

    def __call__(self, request, respond):
        if self.fails(request["REQUEST_METHOD"], request["PATH_INFO"], request.get("HTTP_RANGE")):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond("502 Bad Gateway", [("Content-Length", str(len(BUSY)))])
            return [BUSY]
        return self._application(request, respond)


@contextmanager
def serving():
    """Yield moto's server, with the `options` that reach it."""
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = Server(create_backend_app("s3"))
    listener = make_server("127.0.0.1", 0, server, threaded=True)
    threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
    server.options = {
        "endpoint_url": f"http://127.0.0.1:{listener.port}",
        "key": "dummy",
        "secret": "dummy",
        "config_kwargs": {"retries": {"total_max_attempts": 1}},
    }
    try:
        yield server
    finally:
        listener.shutdown()
