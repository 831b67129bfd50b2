"""Runs a guest's script against a server that takes a PUT as Swift does.

It is a process of its own, because real sockets do not work under the tests' fake clock.
Arguments: the script, the URL in it to stand in for, the status to answer, and a file for the result.
"""

import http.server
import json
import os
import subprocess
import sys
import threading
from pathlib import Path


def main(script, url, status, result):
    objects = {}

    class Swift(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            length = self.headers["Content-Length"]
            if length is not None:
                objects[self.path] = self.rfile.read(int(length)).decode()
            self.send_response_only(411 if length is None else int(status))
            self.end_headers()

    assert url in script
    with http.server.HTTPServer(("127.0.0.1", 0), Swift) as swift:
        threading.Thread(target=swift.serve_forever, args=(0.01,), daemon=True).start()
        script = script.replace(url, f"http://127.0.0.1:{swift.server_port}")
        shell = subprocess.run(["sh", "-c", script], env={"PATH": os.environ["PATH"]}, timeout=30)
        swift.shutdown()
    Path(result).write_text(json.dumps([shell.returncode, objects]))


if __name__ == "__main__":
    main(*sys.argv[1:])
