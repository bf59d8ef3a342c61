"""The program under test: one configuration and one store, as a server or through its commands."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import requests
import tomli_w

from support.events import lines
from support.programs import ROOT, Daemon, free_port, http
from support.waiting import PATIENCE, wait_for, wait_until

BINARY = Path(os.environ.get("TALLY_BIN") or ROOT / "target/debug/tallyfold").resolve()
TOKENS = {
    "read_token": "read-0123456789abcdef",
    "write_token": "write-0123456789abcdef",
    "admin_token": "admin-0123456789abcdef",
}


class Tallyfold(Daemon):
    """Keyword arguments are the configuration file, such as `kafka={"brokers": ...}`; edit `config` to change it.

    `ask`, `post` and `request` send the admin token when one is configured.
    """

    def __init__(self, folder, **config):
        super().__init__(folder)
        self.config = {
            "data": str(self.folder / "data"),
            "listen": f"127.0.0.1:{free_port()}",
            "rollups": {"interval": "250ms"},
            **config,
        }
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("TALLYFOLD_", "AWS_"))}
        self.binary = BINARY
        self.wrapper = []
        self.url = None

    @property
    def data(self):
        return Path(self.config["data"])

    @property
    def address(self):
        return self.url.split("://")[1]

    def command(self, *arguments):
        path = self.folder / "tallyfold.toml"
        text = tomli_w.dumps(self.config)
        # Another command may be reading it.
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
        return [str(word) for word in (*self.wrapper, self.binary, "--config", path, *arguments)]

    def run(self, *arguments, exits=0, input=b""):
        """Runs a command to its end and checks its exit code. The result has `stdout` and `stderr` as text."""
        done = subprocess.run(
            self.command(*arguments), input=input, capture_output=True, env=self.env, cwd=self.folder, timeout=PATIENCE
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
        assert done.returncode == exits, f"{arguments} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def on_a_terminal(self, *arguments):
        """What a command prints to a terminal, on either of its outputs."""
        screen, terminal = os.openpty()
        shown = b""
        with subprocess.Popen(self.command(*arguments), stdout=terminal, stderr=terminal, env=self.env) as process:
            os.close(terminal)
            # Reading ends with an error once the command has closed its side.
            with contextlib.suppress(OSError):
                while piece := os.read(screen, 4096):
                    shown += piece
            process.wait(PATIENCE)
        os.close(screen)
        return shown.decode().replace("\r\n", "\n")

    def import_(self, *arguments, **options):
        """Runs `import`, and returns its counts: accepted, rejected, skipped and "already imported"."""
        printed = self.run("import", *arguments, **options).stdout
        found = re.findall(r"(accepted|rejected|skipped|already imported) ([\d,]*\d)", printed)
        return {name: int(count.replace(",", "")) for name, count in found}

    def load(self, events, *arguments, **options):
        """Imports events (dicts, or lines as bytes) from standard input."""
        return self.import_("-", *arguments, input=lines(events), **options)

    def query(self, question, **parameters):
        """Like `ask`, through `tallyfold query`."""
        flags = [f"--{name}={value}" for name, value in pairs(parameters)]
        return json.loads(self.run("query", *question.split(), *flags, "--format", "json").stdout)

    def start(self, *arguments):
        """Runs `serve`, or the given command, and returns once it listens."""
        self.spawn(self.command(*arguments or ["serve"]), self.env)
        printed = self.wait_while_running(lambda: re.search(r"Tallyfold is at (\S+)\n", self.output), "its address")
        self.url = printed[1]
        return self

    def restart(self):
        assert self.stop() == 0, self.log
        return self.start()

    def request(self, method, path, headers=None, anonymous=False, **options):
        token = None if anonymous else self.config.get("auth", {}).get("admin_token")
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        verify = self.config.get("tls", {}).get("cert", True)
        return http(method, self.url + path, **{"headers": headers, "verify": verify, **options})

    def get(self, path, **parameters):
        return self.request("GET", path, params=pairs(parameters))

    def ask(self, question, **parameters):
        """The answer to `GET /v1/<question>`. Write `from_` for `from`, and a list for a repeated parameter."""
        return succeeded(self.get(f"/v1/{question}", **parameters))

    def column(self, name, question, **parameters):
        """One figure of each row of an answer."""
        return [row[name] for row in self.ask(question, **parameters)["rows"]]

    def export(self, segment):
        """The ids of a segment, sorted."""
        response = self.get("/v1/segment/users", q=segment)
        assert response.status_code == 200, response.text
        return sorted(json.loads(line) for line in response.content.splitlines())

    def post(self, events):
        """Posts events (dicts, or lines as bytes), and returns the answer."""
        return succeeded(self.request("POST", "/v1/events", data=lines(events)))

    def check_in(self, user, **parameters):
        return succeeded(self.request("POST", f"/v1/users/{user}/checkin", params=pairs(parameters)))

    def wait_for_events(self, count):
        """Waits until exactly so many events have been accepted."""
        wait_for(lambda: self.ask("status")["events"], count)

    def readiness(self):
        return self.get("/readyz").json()

    def metrics(self):
        """A scrape, as a list of (name, labels, value)."""
        samples = re.findall(r"^(\w+)(\{.*\})? (\S+)$", self.get("/metrics").text, re.MULTILINE)
        return [
            (name, dict(re.findall(r'(\w+)="((?:\\.|[^"\\])*)"', labels)), float(value))
            for name, labels, value in samples
        ]

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        values = [value for found, has, value in self.metrics() if found == name and labels.items() <= has.items()]
        return sum(values) if values else None

    def wait_for_gauges(self):
        """Waits for a pass of the scheduler that began after this call. Only then does an absent gauge say anything."""
        wait_until(lambda: self.metric("tallyfold_rollup_timestamp_seconds"), "the gauges")
        # The timestamp has whole seconds, but no two passes take the same time. The second may have begun already.
        passes = set()
        wait_until(lambda: passes.add(self.metric("tallyfold_rollup_duration_seconds")) or len(passes) > 2, "a pass")

    def memory(self, field="VmHWM"):
        """Peak resident bytes, or another field of /proc/PID/status."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) * 1024


def counts(accepted=0, rejected=0, skipped=0, already=0):
    """What `import_` returns."""
    return {"accepted": accepted, "rejected": rejected, "skipped": skipped, "already imported": already}


def pairs(parameters):
    return [
        (name.rstrip("_"), str(value))
        for name, values in parameters.items()
        for value in (values if isinstance(values, list) else [values])
    ]


def succeeded(response: requests.Response):
    assert response.status_code == 200, f"{response.url} gave {response.status_code}: {response.text[:1000]}"
    return response.json()
