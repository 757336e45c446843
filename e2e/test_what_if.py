"""what-if's predictions, held against the same change made to a real control plane."""

import json
import subprocess

import pytest
from control_plane import ControlPlane, wait_for
from kubelets import clear, outcome, settle
from objects import deployment, near, node, pod_spec
from record_scenarios import workloads

ZONE = "topology.kubernetes.io/zone"
UNREACHABLE = [f"node.kubernetes.io/unreachable:{effect}" for effect in ("NoSchedule", "NoExecute")]


def zonal(name, pool):
    made = node(name, pool)
    made["metadata"]["labels"][ZONE] = name[0]
    return made


def spread(app, **policy):
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", **policy}
    return [{**rule, "labelSelector": {"matchLabels": {"app": app}}}]


def tolerating(**seconds):
    return [{"key": "team", "operator": "Exists", "effect": "NoExecute", **seconds}]


NODES = [*(zonal(name, "general") for name in ("a1", "a2", "b1", "c1")), zonal("a-db", "db"), zonal("b-db", "db")]
WORKLOADS = [
    deployment("web", pod_spec("general", topologySpreadConstraints=spread("web")), 6),
    deployment("api", pod_spec("general", topologySpreadConstraints=spread("api", nodeTaintsPolicy="Honor")), 3),
    deployment("apart", pod_spec("general", affinity=near("apart", "podAntiAffinity")), 3),
    deployment("large", pod_spec("db", cpu="3")),
    deployment("brief", pod_spec("db", tolerations=tolerating(tolerationSeconds=1))),
    deployment("patient", pod_spec("db", tolerations=tolerating(tolerationSeconds=3600))),
    deployment("tolerant", pod_spec("db", tolerations=tolerating())),
]


def drain(selector):
    # With no kubelet, a pod goes only by force.
    evict = ["drain", "-l", selector, "--disable-eviction", "--grace-period=0"]
    return ["--drain", selector], [evict, ["delete", "nodes", "-l", selector]]


def taint(written, selector):
    return ["--taint", written, "--on", selector], [["taint", "nodes", "-l", selector, written]]


def unlabel(key, selector):
    return ["--unlabel", key, "--on", selector], [["label", "nodes", "-l", selector, f"{key}-"]]


# Each change, and the workloads that it breaks.
CHANGES = {
    "drain one of two in a zone": (*drain("kubernetes.io/hostname=a2"), set()),
    "drain a zone": (*drain(f"{ZONE}=c"), set()),
    "drain two zones": (*drain(f"{ZONE} in (b,c)"), {"apart", "large"}),
    "drain a pool": (*drain("pool=db"), {"large", "brief", "patient", "tolerant"}),
    "taint a zone": (*taint("team=x:NoSchedule", f"{ZONE}=c"), {"web"}),
    "taint a pool": (*taint("team=x:NoSchedule", "pool=db"), {"large", "brief", "patient", "tolerant"}),
    "evict from a pool": (*taint("team=x:NoExecute", "pool=db"), {"large"}),
    "evict from a host": (*taint("team=x:NoExecute", "kubernetes.io/hostname=a1"), set()),
    "unlabel a pool": (*unlabel("pool", "pool=db"), {"large", "brief", "patient", "tolerant"}),
    "unlabel hosts": (*unlabel("pool", f"{ZONE}=a"), {"apart", "large"}),
    "unlabel the zones": (*unlabel(ZONE, "pool"), {"web", "api"}),
}
LOSSES = {"a": {"web", "apart", "large"}, "b": {"web", "large"}, "c": {"web"}}


@pytest.fixture(scope="module")
def evicting():
    with ControlPlane(evicts=True) as plane:
        yield plane


class Cluster:
    def __init__(self, plane, afflint, folder):
        self.plane, self.afflint, self.folder = plane, afflint, folder
        clear(plane)
        for made in NODES:
            plane.api("POST", "/api/v1/nodes", made)
        self.manifests = folder / "app.json"
        self.manifests.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": WORKLOADS}))
        # A scheduler that has not yet seen every zone would spread over fewer.
        settle(plane, quiet=1)
        plane.run("apply", "-f", str(self.manifests))
        settle(plane)
        assert self.short() == set()
        (folder / "cluster.json").write_text(plane.run("get", "nodes,pods", "-A", "-o", "json"))

    def ask(self, *arguments):
        command = [self.afflint, "what-if", *arguments, "--nodes", "cluster.json", "--format", "json"]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    def pods(self):
        found = self.plane.api("GET", "/api/v1/pods")["items"]
        return {f"default/{pod['metadata']['name']}": pod for pod in found}

    def staying(self):
        return {name for name, pod in self.pods().items() if "deletionTimestamp" not in pod["metadata"]}

    def short(self):
        outcomes = {name: outcome(it) for name, it in workloads(self.plane, self.manifests).items()}
        return {name.split("/")[-1] for name, it in outcomes.items() if it["placed"] < it["replicas"]}

    def delete(self, *filters):
        self.plane.run("delete", "pods", *filters, "--force", "--grace-period=0")
        settle(self.plane)


def broken(report):
    errors = [it for it in report["findings"] if it["severity"] == "error" and it["rule"] != "rollout-deadlock"]
    return {error["workload"].split("/")[-1] for error in errors}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_does_what_was_predicted(afflint, evicting, tmp_path, name):
    change, commands, expected = CHANGES[name]
    cluster = Cluster(evicting, afflint, tmp_path)
    of_manifests, of_running = cluster.ask("app.json", *change), cluster.ask(*change)
    assert broken(of_manifests) == broken(of_running) == expected
    harmed = of_running["whatIf"]["pods"]
    leaving = {it["pod"] for it in harmed if it["fate"] != "cannot-return" and it.get("afterSeconds", 0) <= 1}
    before = set(cluster.pods())

    for command in commands:
        evicting.run(*command)

    wait_for(lambda: not leaving & cluster.staying(), "the predicted pods did not leave")
    # A pod that is evicted a second after each start would never let the cluster settle.
    evicting.run("scale", "deployment/brief", f"--replicas={0 if name == 'evict from a pool' else 2}")
    settle(evicting)
    assert before - cluster.staying() == leaving
    # With its pods gone, a workload shows whether it can come back.
    cluster.delete("--all")
    assert cluster.short() == expected


@pytest.mark.parametrize(("zone", "expected"), LOSSES.items())
def test_a_lost_zone_does_what_was_predicted(afflint, evicting, tmp_path, zone, expected):
    cluster = Cluster(evicting, afflint, tmp_path)
    predictions = [cluster.ask(*path, "--lose-each", ZONE)["whatIf"]["domains"] for path in ([], ["app.json"])]
    cells, of_manifests = (next(it["workloads"] for it in domains if it["value"] == zone) for domains in predictions)
    assert sorted(cells, key=str) == sorted(of_manifests, key=str)
    before = cluster.pods()

    evicting.run("taint", "nodes", "-l", f"{ZONE}={zone}", *UNREACHABLE)
    # Stands in for the five minutes after which the pods of an unreachable node are evicted.
    for lost in (made["metadata"]["name"] for made in NODES if made["metadata"]["name"][0] == zone):
        cluster.delete(f"--field-selector=spec.nodeName={lost}")

    assert cluster.short() == {it["id"].split("/")[-1] for it in cells if it["replacement"] == "stuck"} == expected
    survivors = [pod["metadata"]["labels"]["app"] for name, pod in cluster.pods().items() if name in before]
    assert [it["left"] for it in cells] == [survivors.count(it["id"].split("/")[-1]) for it in cells]
