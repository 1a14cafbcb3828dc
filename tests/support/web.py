"""A web server and a small S3 server on loopback, which can misbehave as real ones do."""

import re
import threading
from contextlib import contextmanager
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape, unescape


class _Handler(BaseHTTPRequestHandler):
    def reply(self, status, body=b"", sized=True, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        if sized:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def ranged(self, data, **headers):
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self.reply(200, data, **headers)
        start, end = int(asked[1]), min(int(asked[2] or len(data)) + 1, len(data))
        if start >= len(data):
            return self.reply(416)
        part = self.server.tamper(data[start:end])
        return self.reply(
            206, part, Content_Range=f"bytes {start}-{end - 1}/{len(data)}", **headers
        )

    def log_message(self, *arguments):
        pass


class _Web(_Handler):
    def do_GET(self):
        server = self.server
        if (data := server.files.get(urlsplit(self.path).path[1:], 404)) in (403, 404, 503):
            return self.reply(data)
        headers = {"Last_Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        if server.ranges:
            return self.ranged(data, **headers)
        return self.reply(200, data, server.sized, **headers)

    do_HEAD = do_GET


class _S3(_Handler):
    """One bucket. `files` has its objects by key."""

    protocol_version = "HTTP/1.1"  # The client waits for a 100 Continue.
    disable_nagle_algorithm = True

    @property
    def key(self):
        return unquote(urlsplit(self.path).path).removeprefix("/bucket").removeprefix("/")

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def do_GET(self):
        files, query = self.server.files, parse_qs(urlsplit(self.path).query)
        if self.key:
            if self.key not in files:
                return self.reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
            return self.ranged(files[self.key], ETag=_tag(files[self.key]))
        prefix, found = query.get("prefix", [""])[0], {}
        for key in sorted(key for key in files if key.startswith(prefix)):
            head, slash, _ = key[len(prefix) :].partition("/")
            if slash and "delimiter" in query:
                found[
                    f"<CommonPrefixes><Prefix>{escape(prefix + head)}/</Prefix></CommonPrefixes>"
                ] = 1
            else:
                about = f"<Size>{len(files[key])}</Size><ETag>{_tag(files[key])}</ETag>"
                found[f"<Contents><Key>{escape(key)}</Key>{about}</Contents>"] = 1
        listing = f"<KeyCount>{len(found)}</KeyCount>{''.join(found)}"
        return self.reply(200, f"<ListBucketResult>{listing}</ListBucketResult>".encode())

    do_HEAD = do_GET

    def do_PUT(self):
        files, data = self.server.files, self.body()
        if source := self.headers.get("x-amz-copy-source"):
            data = files[unquote(source).removeprefix("/").removeprefix("bucket/")]
        files[self.key] = data
        self.reply(200, b"<CopyObjectResult/>" if source else b"", ETag=_tag(data))

    def do_DELETE(self):
        if self.server.refuses(self.key):
            return self.reply(403, b"<Error><Code>AccessDenied</Code></Error>")
        self.server.files.pop(self.key, None)
        return self.reply(204)

    def do_POST(self):
        errors = ""
        for key in re.findall("<Key>(.*?)</Key>", self.body().decode()):
            if self.server.refuses(unescape(key)):
                errors += f"<Error><Key>{key}</Key><Code>AccessDenied</Code></Error>"
            else:
                self.server.files.pop(unescape(key), None)
        self.reply(200, f"<DeleteResult>{errors}</DeleteResult>".encode())


def _tag(data):
    return f'"{md5(data).hexdigest()}"'


@contextmanager
def _serving(handler, files, **behaviour):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.files, server.url = files, f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *request: None  # A client has seen enough, and hung up.
        usual = {"ranges": True, "sized": True, "tamper": bytes, "refuses": lambda key: False}
        vars(server).update(usual | behaviour)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def web(files, **behaviour):
    """A file may be a status code in place of bytes."""
    return _serving(_Web, files, **behaviour)


@contextmanager
def s3(files, patch, **behaviour):
    import s3fs

    with _serving(_S3, files, **behaviour) as server:
        for name, value in {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
        }.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        yield server
        s3fs.S3FileSystem.clear_instance_cache()
