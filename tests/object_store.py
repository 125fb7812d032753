"""An S3 server on the loopback address that records requests, and can delay each one as a real store would.

Run as ``python -m tests.object_store PORT FOLDER``. Moto answers; FOLDER holds ``requests``, a line for each,
and ``delay``, in seconds.
"""

import contextlib
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from tests.servers import LOOPBACK, free_port, serving

BUCKET = "compendium"
SECRET = "not-a-real-secret-4711"
ROOT = Path(__file__).parents[1]


class Request(NamedTuple):
    method: str
    path: str
    size: int
    """Of the answer's body."""


@dataclass
class Store:
    folder: Path

    @property
    def bucket(self):
        import boto3

        return boto3.resource("s3", region_name="us-east-1").Bucket(BUCKET)

    def delay(self, seconds):
        (self.folder / "delay").write_text(str(seconds))

    @contextlib.contextmanager
    def recording(self):
        """Yields a list that holds the block's requests once the block has ended."""
        log = self.folder / "requests"
        log.write_text("")
        requests = []
        yield requests
        for line in log.read_text().splitlines():
            method, size, path = line.split(" ", 2)
            requests.append(Request(method, path, int(size)))


@contextlib.contextmanager
def object_store(folder):
    """Start a server with one empty bucket, and point this process and its children at it."""
    port = free_port()
    settings = {
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    store = Store(Path(folder))
    store.delay(0)
    command = [sys.executable, "-m", "tests.object_store", port, folder]
    environment = os.environ | settings | {"PYTHONPATH": str(ROOT)}
    with serving(command, port, store.folder / "log", environment), mock.patch.dict(os.environ, settings):
        store.bucket.create()
        yield store


def _serve(port, folder):
    from moto.server import create_backend_app
    from werkzeug.serving import run_simple
    from werkzeug.wrappers import Response

    s3 = create_backend_app("s3")

    def recorded(environ, start_response):
        time.sleep(float((folder / "delay").read_text() or 0))
        response = Response.from_app(s3, environ, buffered=True)
        with (folder / "requests").open("a") as log:
            print(environ["REQUEST_METHOD"], len(response.get_data()), environ["PATH_INFO"], file=log)
        return response(environ, start_response)

    run_simple(LOOPBACK, port, recorded, threaded=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]), Path(sys.argv[2]))
