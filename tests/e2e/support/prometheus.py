"""A real Prometheus that scrapes Tallyfold."""

import json

import yaml

from support.programs import ROOT, Daemon, answers, free_port, http, tool
from support.server import succeeded


def shipped(section, folder, token):
    """The one entry of a section of deploy/'s configuration, with this token in the file that it reads one from."""
    (entry,) = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())[section]
    path = folder / f"token-{token}"
    path.write_text(token)
    entry["authorization"]["credentials_file"] = str(path)
    return entry


class Prometheus(Daemon):
    """Scrapes the given running servers with the shipped job `tallyfold`, and their read token or `token`.

    Keyword arguments are added to its configuration, or replace a part: `remote_read=[...]`, `rule_files=[...]`.
    """

    def __init__(self, folder, *servers, token=None, **config):
        super().__init__(folder)
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        token = token or (servers and servers[0].config.get("auth", {}).get("read_token"))
        job = shipped("scrape_configs", self.folder, token or "")
        job["static_configs"] = [{"targets": [server.address for server in servers]}]
        if not token:
            del job["authorization"]
        self.config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [job],
            **config,
        }

    def start(self):
        (self.folder / "prometheus.yml").write_text(json.dumps(self.config, default=str))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={self.address}"]
        self.spawn([tool("prometheus"), *flags])
        self.wait_while_running(lambda: answers(f"{self.url}/-/ready"), "Prometheus to be ready")
        return self

    def api(self, path, **parameters):
        answer = succeeded(http("GET", f"{self.url}/api/v1/{path}", params=parameters))
        # A failed remote read is only a warning.
        assert not answer.get("warnings"), answer["warnings"]
        return answer["data"]

    def query(self, expression, **parameters):
        """The series of an instant query, each with `metric` and `value`."""
        return self.api("query", query=expression, **parameters)["result"]

    def query_range(self, expression, start, end, step):
        """The series of a range query, each with `metric` and `values`."""
        return self.api("query_range", query=expression, start=start, end=end, step=step)["result"]

    def value(self, expression, **parameters):
        """The value of the one series that an instant query gives, or None if it gives none."""
        series = self.query(expression, **parameters)
        assert len(series) <= 1, series
        return float(series[0]["value"][1]) if series else None
