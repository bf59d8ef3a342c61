"""Real Redis servers on loopback, filled through redis-cli."""

import os
import re

from support.programs import Daemon, free_port, run, tool
from support.waiting import PATIENCE, wait_until

HOST = "127.0.0.1"
SLOTS = ["0 5460", "5461 10922", "10923 16383"]


class Redis(Daemon):
    """Keyword arguments are its configuration, with `_` for `-`."""

    def __init__(self, folder, **config):
        super().__init__(folder)
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self.url = f"redis://{self.address}"
        self.config = {"bind": HOST, "port": self.port, "save": "", "logfile": self.folder / "stderr", **config}

    def start(self):
        options = [word for name, value in self.config.items() for word in (f"--{name.replace('_', '-')}", value)]
        self.spawn([tool("redis-server"), *options])
        self.wait_while_running(lambda: "Ready to accept connections" in self.log, "Redis")
        return self

    def send(self, *commands):
        """Runs commands, written as for redis-cli, and returns the replies as text."""
        env = {name: value for name, value in os.environ.items() if name != "REDISCLI_AUTH"}
        if password := self.config.get("requirepass"):
            env["REDISCLI_AUTH"] = password
        client = [tool("redis-cli"), "-h", HOST, "-p", self.port, "-c", "--no-raw"]
        replies = run(*client, input="".join(f"{command}\n" for command in commands), env=env, timeout=PATIENCE)
        assert "(error)" not in replies, replies
        return replies

    def set_bits(self, bits):
        """Each is a key and an offset."""
        self.send(*(f"SETBIT {key} {offset} 1" for key, offset in bits))

    def count_keys(self):
        return int(re.search(r"\d+", self.send("DBSIZE"))[0])


class RedisCluster:
    """Three running masters. Any of them passes a command on to the one that has its key."""

    def __init__(self, make):
        self.nodes = [make(cluster_enabled="yes", cluster_port=free_port()).start() for _ in SLOTS]
        for number, (node, slots) in enumerate(zip(self.nodes, SLOTS, strict=True)):
            node.send(f"CLUSTER ADDSLOTSRANGE {slots}", f"CLUSTER SET-CONFIG-EPOCH {number + 1}")
            for other in self.nodes[:number]:
                node.send(f"CLUSTER MEET {HOST} {other.port} {other.config['cluster_port']}")
        for node in self.nodes:
            wait_until(lambda node=node: "cluster_state:ok" in node.send("CLUSTER INFO"), "the Redis Cluster")


def bit_counts(accepted=0, rejected=0, already=0):
    """What `import_` returns for Redis."""
    return {"accepted": accepted, "rejected": rejected, "already imported": already}
