"""The files in deploy/, each checked by its own tool, and Tallyfold run with the settings that each gives it."""

import json
import math
import os
import re
import shlex
import shutil
import tomllib
from pathlib import PurePosixPath

import kubernetes_validate
import pytest
import yaml

from support.events import generate
from support.programs import ROOT, run, tool
from support.server import BINARY
from support.waiting import wait_for, wait_until

DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_ENV = dict(re.findall(r"^ENV (\w+)=(\S+)$", DOCKERFILE, re.MULTILINE))
UNIT = DEPLOY / "systemd/tallyfold.service"
PASSING = {"startup": 200, "liveness": 200, "readiness": 200}


def new_tokens(*more):
    return dict(line.split("=") for line in run(DEPLOY / "new-tokens", *more).splitlines())


def compose(env, *arguments):
    """Reads no .env file, so that a developer's own does not matter."""
    command = [tool("docker-compose"), "--env-file", os.devnull, "-f", DEPLOY / "compose.yaml", "--profile", "*"]
    return json.loads(run(*command, "config", "--format", "json", *arguments, env={"HOME": os.devnull, **env}))


def kubernetes(overlay):
    return list(yaml.safe_load_all(run(tool("kustomize"), "build", DEPLOY / "kubernetes" / overlay)))


def stateful_set(resources):
    """Its specification, that of its pod, and its one container."""
    (spec,) = (resource["spec"] for resource in resources if resource["kind"] == "StatefulSet")
    (container,) = spec["template"]["spec"]["containers"]
    return spec, spec["template"]["spec"], container


def variables(resources):
    """What the container gets from the manifests, which is all but its secrets."""
    _, _, container = stateful_set(resources)
    env = IMAGE_ENV | {each["name"]: each.get("value", "") for each in container.get("env", [])}
    for source in (each["configMapRef"] for each in container["envFrom"] if "configMapRef" in each):
        env |= config_map(resources, source["name"])
    return env


def config_map(resources, name):
    (found,) = (each for each in resources if (each["kind"], each["metadata"]["name"]) == ("ConfigMap", name))
    return found["data"]


def mebibytes(text):
    """Of a Kubernetes quantity, or of the docs' `512 MiB` and `300 MB`."""
    number, unit = re.fullmatch(r"(\d+) ?(Mi|Gi|MiB|MB)", text).groups()
    return int(number) * {"Gi": 1024, "MB": 1e6 / 2**20}.get(unit, 1)


def documented(page, pattern):
    return mebibytes(re.search(pattern.format(r"(\d+ Mi?B)"), (ROOT / "docs" / page).read_text())[1])


@pytest.fixture
def deployed(tallyfold, broker, topic):
    """Starts Tallyfold with a deployment's arguments, variables and settings. Only paths and addresses are ours."""

    def start(arguments, env, settings):
        server = tallyfold()
        server.config |= {key: value for key, value in tomllib.loads(settings).items() if key not in ("data", "listen")}
        server.config["kafka"] |= broker.source(topic)
        local = {
            "TALLYFOLD_DATA": str(server.data),
            "TALLYFOLD_LISTEN": server.config["listen"],
            "TALLYFOLD_CLUSTER__ADVERTISE": server.config["listen"],
            "TALLYFOLD_CLUSTER__CHECKPOINTS": (server.folder / "checkpoints").as_uri(),
        }
        server.env |= {name: local.get(name, value) for name, value in env.items()}
        if "TALLYFOLD_CLUSTER__SHARDS" in env:
            server.config["cluster"] = {"topic": f"{topic}-shuffle"}
            (server.folder / "checkpoints").mkdir()
        paths = {"--config": server.folder / "tallyfold.toml", "--data": server.data}
        server.start(*(paths.get(before, word) for before, word in zip(["", *arguments], arguments, strict=False)))

        def status(method, path, role):
            bearer = {"Authorization": f"Bearer {env[f'TALLYFOLD_AUTH__{role}_TOKEN']}"}
            return server.request(method, path, bearer, data=b'{"user_id":"u"}' * (method == "POST")).status_code

        wait_for(lambda: status("GET", "/v1/active", "READ"), 200)
        assert status("POST", "/v1/events", "WRITE") == status("GET", "/v1/users/u", "ADMIN") == 200
        assert status("GET", "/metrics", "READ") == 200
        assert server.get("/v1/active").status_code == server.get("/metrics").status_code == 401
        return server

    return start


@pytest.fixture
def pod(deployed):
    """Starts Tallyfold as an overlay's pod. Also returns a function that gives the status of each of its probes."""

    def start(overlay):
        resources = kubernetes(overlay)
        _, spec, container = stateful_set(resources)
        secrets = new_tokens(*["TALLYFOLD_CLUSTER__TOKEN"] * (overlay == "cluster"))
        (files,) = (config_map(resources, each["configMap"]["name"]) for each in spec["volumes"] if "configMap" in each)
        settings = files[PurePosixPath(container["args"][-1]).name]
        server = deployed(container["args"], variables(resources) | secrets, settings)
        paths = {name: container[f"{name}Probe"]["httpGet"]["path"] for name in PASSING}
        return server, lambda: {name: server.get(path).status_code for name, path in paths.items()}

    return start


def test_new_tokens_are_long_and_never_repeat():
    tokens = [*new_tokens("GRAFANA_PASSWORD").values(), *new_tokens().values()]
    assert len(set(tokens)) == 7
    assert min(map(len, tokens)) >= 32


def test_the_image_is_built_with_the_rust_that_the_crate_needs():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["rust-version"]
    assert f"FROM rust:{version}-" in DOCKERFILE


def test_the_manual_installs_what_the_build_needs():
    manual = (ROOT / "docs/deployment.md").read_text()
    packages = re.search(r"need_packages (build-essential.*)", (ROOT / "scripts/lib/build.sh").read_text())[1]
    rocksdb = re.search(r'"librocksdb-sys"\nversion = ".*\+(.*)"', (ROOT / "Cargo.lock").read_text())[1]
    assert f"apt install {packages}\n" in manual
    assert f" rocksdb={rocksdb} " in manual


def test_the_manifests_and_the_changelog_name_the_crates_release():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    assert stateful_set(kubernetes("base"))[2]["image"].endswith(f":{version}")
    assert re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == version


@pytest.mark.parametrize("missing", ["TALLYFOLD_AUTH__READ_TOKEN", "TALLYFOLD_AUTH__ADMIN_TOKEN", "GRAFANA_PASSWORD"])
def test_compose_has_no_secret_to_fall_back_on(missing):
    with pytest.raises(AssertionError, match=f"{missing} is missing a value"):
        compose({name: value for name, value in new_tokens("GRAFANA_PASSWORD").items() if name != missing})


def test_the_compose_stack_fits_together():
    stack = compose(new_tokens("GRAFANA_PASSWORD"))
    services = stack["services"]

    def mounted(service, path):
        """The file of the repository that a container sees at this path."""
        (mount,) = (each for each in services[service]["volumes"] if PurePosixPath(path).is_relative_to(each["target"]))
        return ROOT / mount["source"] / PurePosixPath(path).relative_to(mount["target"])

    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    # It would show anybody what Tallyfold shows only for the read token.
    assert "ports" not in services["prometheus"]

    settings = tomllib.loads(mounted("tallyfold", services["tallyfold"]["command"][-1]).read_text())["kafka"]
    assert f"://{settings['brokers']}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"in {' '.join(settings['topics'])};" in services["topics"]["command"][-1]

    prometheus = yaml.safe_load(mounted("prometheus", "/etc/prometheus/prometheus.yml").read_text())
    (job,), (remote,), (secret,) = prometheus["scrape_configs"], prometheus["remote_read"], stack["secrets"]
    assert job["static_configs"] == [{"targets": [f"tallyfold:{services['tallyfold']['ports'][0]['target']}"]}]
    assert remote["required_matchers"] == {"source": job["job_name"]}
    assert job["authorization"] == remote["authorization"] == {"credentials_file": f"/run/secrets/{secret}"}
    assert [each["source"] for each in services["prometheus"]["secrets"]] == [secret]
    assert stack["secrets"][secret]["environment"] == "TALLYFOLD_AUTH__READ_TOKEN"

    def provisioned(kind, key):
        (path,) = mounted("grafana", f"/etc/grafana/provisioning/{kind}").iterdir()
        return yaml.safe_load(path.read_text())[key][0]

    source = provisioned("datasources", "datasources")
    assert source["url"] == f"http://prometheus:{services['prometheus']['expose'][0]}"
    assert source["jsonData"]["timeInterval"] == prometheus["global"]["scrape_interval"]
    assert mounted("grafana", provisioned("dashboards", "providers")["options"]["path"]) == ROOT / "dashboards"
    assert mounted("grafana", services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).is_file()


def test_tallyfold_runs_as_compose_runs_it(deployed):
    service = compose(new_tokens("GRAFANA_PASSWORD"))["services"]["tallyfold"]
    server = deployed(service["command"], IMAGE_ENV | service["environment"], (DEPLOY / "tallyfold.toml").read_text())
    assert server.stop() == 0


@pytest.mark.parametrize("overlay", ["base", "cluster"])
@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_the_manifests_fit_the_kubernetes_schema_and_hold_no_secret(overlay, version):
    for resource in kubernetes(overlay):
        kubernetes_validate.validate(resource, version, strict=True)
        assert resource["kind"] != "Secret"


@pytest.mark.parametrize("overlay", ["base", "cluster"])
def test_the_manifests_fit_the_image_and_each_other(overlay):
    resources = kubernetes(overlay)
    spec, pod, container = stateful_set(resources)
    services = {each["metadata"]["name"]: each["spec"] for each in resources if each["kind"] == "Service"}
    assert pod["enableServiceLinks"] is False
    assert services[spec["serviceName"]]["publishNotReadyAddresses"]
    assert f"USER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    (data,) = (mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == "data")
    assert PurePosixPath(IMAGE_ENV["TALLYFOLD_DATA"]).is_relative_to(data)
    if overlay == "cluster":
        assert f".{spec['serviceName']}." in variables(resources)["TALLYFOLD_CLUSTER__ADVERTISE"]


@pytest.mark.parametrize("overlay", ["base", "cluster"])
def test_a_pod_has_the_memory_that_the_docs_ask_for(overlay):
    resources = kubernetes(overlay)
    spec, _, container = stateful_set(resources)
    shards = int(variables(resources).get("TALLYFOLD_CLUSTER__SHARDS", 1))
    each_shard = documented("cluster.md", "{} of write buffers for each shard")
    fixed = (
        int(re.search(r"`storage.cache_mib` \| (\d+)", (ROOT / "docs/configuration.md").read_text())[1])
        + documented("deployment.md", "take up to {} more")
        + documented("operations.md", r"\| questions \| up to {}")
        + documented("operations.md", "{} of request bodies")
        + documented("operations.md", "{} fetched ahead for each topic") * 2
    )
    requested, limit = (mebibytes(container["resources"][kind]["memory"]) for kind in ("requests", "limits"))
    with_one_node_away = math.ceil(shards / max(spec["replicas"] - 1, 1))
    assert requested >= fixed + each_shard * with_one_node_away
    assert limit >= fixed + each_shard * shards + 20e6 * 40 / 2**20


@pytest.mark.parametrize("overlay", ["base", "cluster"])
def test_a_pod_stays_in_the_service_at_a_gap(pod, overlay, broker, topic):
    server, probes = pod(overlay)
    token = {"Authorization": f"Bearer {server.env['TALLYFOLD_AUTH__READ_TOKEN']}"}

    def events():
        return server.request("GET", "/v1/status", token).json().get("events")

    broker.produce(topic, generate(1, 30))
    wait_for(events, 31)
    wait_for(probes, PASSING)
    assert server.stop() == 0
    broker.produce(topic, generate(2, 30))
    for partition in range(broker.partitions(topic)):
        broker.delete_records(topic, partition)
    server.start()

    wait_until(lambda: any(topic in problem for problem in server.readiness()["problems"] if "shard" not in problem))
    wait_for(probes, PASSING)
    assert (server.get("/readyz").status_code, events()) == (503, 31)


def test_a_rolling_update_waits_for_a_pod_whose_shard_is_not_served(pod, broker, topic):
    server, probes = pod("cluster")
    wait_for(probes, PASSING)
    assert server.stop() == 0
    # With neither its folder, a checkpoint nor the start of its log, the shard of the posted event cannot come back.
    for folder in [*server.data.glob("shard-*"), *server.folder.glob("checkpoints/shard-*")]:
        shutil.rmtree(folder)
    for partition in range(broker.partitions(f"{topic}-shuffle")):
        broker.delete_records(f"{topic}-shuffle", partition)
    server.start()

    wait_until(lambda: any("shuffle log" in problem for problem in server.readiness()["problems"]))
    assert probes() == PASSING | {"readiness": 503}


def test_systemd_accepts_the_unit_and_rates_it_as_confined(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/local/bin/tallyfold", str(BINARY)))
    # Without --recursive-errors, a misspelt setting is only a warning.
    run(tool("systemd-analyze"), "verify", "--recursive-errors=no", unit)
    assert " OK " in run(tool("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)


def test_tallyfold_runs_and_reloads_as_systemd_has_it_do(deployed):
    unit = dict(re.findall(r"^(Exec\w+)=(.*)$", UNIT.read_text(), re.MULTILINE))
    settings = UNIT.with_suffix(".toml").read_text()
    server = deployed(shlex.split(unit["ExecStart"])[1:], new_tokens(), settings)
    run(*shlex.split(unit["ExecReload"].replace("$MAINPID", str(server.process.pid))))
    server.wait_while_running(lambda: "reloaded" in server.log, "the reload")
    assert server.stop() == 0
