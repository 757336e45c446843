"""`afflint snapshot` and `--live` against a real API server."""

import json
import os
import subprocess

import pytest
from admission import apply, kubeconfig_of
from control_plane import ControlPlane
from objects import POOL_DEFINITION, definition, deployment, near, node, node_pool, pod, pod_spec, resource

SECRET = "hunter2"
ADDRESS = "192.0.2.7"
DEDICATED = {"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}
PRIVATE = {"annotations": {"note": SECRET}}
STORAGE = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disk"}
SELECTS_GENERAL_1 = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["general-1"]}


def database(name, host):
    spec = pod_spec("general", "2", nodeName=host, affinity=near("noisy", "podAntiAffinity"))
    spec["hostAliases"] = [{"ip": ADDRESS, "hostnames": ["db"]}]
    spec["volumes"] = [{"name": "share", "nfs": {"server": ADDRESS, "path": f"/{SECRET}"}}]
    spec["containers"][0] |= {
        "image": f"example/{SECRET}",
        "command": [SECRET],
        "env": [{"name": "PASSWORD", "value": SECRET}],
        "ports": [{"containerPort": 5432, "hostPort": 5432}, {"containerPort": 9000}],
    }
    return resource("v1", "Pod", name, metadata={"labels": {"app": "db"}, **PRIVATE}, spec=spec)


def controller(kind):
    template = {"metadata": {"labels": {"app": "old"}, **PRIVATE}, "spec": database("old", "")["spec"]}
    spec = {"selector": {"matchLabels": {"app": "old"}}, "template": template}
    return resource("apps/v1", kind, "old", metadata=PRIVATE, spec=spec)


def job(image="example/migrate:1"):
    """Its template leaves out every field that the API server has a default for."""
    container = {
        "name": "main",
        "image": image,
        "args": ["$(POD)", ""],
        "env": [
            {"name": "EMPTY", "value": ""},
            {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "CPU", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
        ],
        "ports": [{"containerPort": 80}],
        "resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
        "readinessProbe": {"httpGet": {"port": 80}, "initialDelaySeconds": 0},
        "livenessProbe": {"grpc": {"port": 80}},
        "lifecycle": {"preStop": {"httpGet": {"port": 80}}},
        "volumeMounts": [{"name": "v0", "mountPath": "/data", "readOnly": False}],
    }
    claim = {**STORAGE, "resources": {"requests": {"storage": "1024Mi"}}}
    sources = [
        {},
        {"emptyDir": {"sizeLimit": "1024Mi"}},
        {"secret": {"secretName": SECRET}},
        {"configMap": {"name": "config"}},
        {"hostPath": {"path": "/var"}},
        {"downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}},
        {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
        {"ephemeral": {"volumeClaimTemplate": {"spec": claim}}},
        {"rbd": {"monitors": ["ceph:6789"], "image": "disk"}},
        {"iscsi": {"targetPortal": "san:3260", "iqn": "iqn.2001-04.com.example:disk", "lun": 0}},
        {"azureDisk": {"diskName": "disk", "diskURI": "https://example.com/disk.vhd"}},
    ]
    spec = {
        "restartPolicy": "Never",
        "hostNetwork": True,
        "serviceAccountName": "migrate",
        "tolerations": [],
        "initContainers": [{"name": "untagged", "image": "example.com:5000/init"}],
        "containers": [container],
        "volumes": [{"name": f"v{index}", **source} for index, source in enumerate(sources)],
    }
    return resource("batch/v1", "Job", "migrate", spec={"template": {"spec": spec}})


def cluster_objects():
    """One object of every kind, with something private wherever there is room for it."""
    nodes = [node("general-2", "general"), node("general-1", "general"), node("gpu-1", "gpu", DEDICATED)]
    for one in nodes:
        one["metadata"] |= PRIVATE
        one["spec"]["providerID"] = SECRET
        one["status"] |= {"addresses": [{"type": "InternalIP", "address": ADDRESS}], "images": [{"names": [SECRET]}]}
    volume = {
        **STORAGE,
        "capacity": {"storage": "1Gi"},
        "claimRef": {"namespace": "default", "name": "data"},
        "nfs": {"server": ADDRESS, "path": f"/{SECRET}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [SELECTS_GENERAL_1]}]}},
    }
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "old"}
    claim = {**STORAGE, "volumeName": "data", "resources": {"requests": {"storage": "1Gi"}}}
    return [
        *nodes,
        database("db-1", "general-1"),
        database("db-2", "general-2"),
        resource("v1", "Namespace", "limited", metadata=PRIVATE),
        resource("v1", "LimitRange", "sizes", metadata={"namespace": "limited"},
                 spec={"limits": [{"type": "Container", "defaultRequest": {"memory": "64Gi"}}]}),
        resource("v1", "PersistentVolume", "data", spec=volume),
        resource("v1", "PersistentVolumeClaim", "data", metadata=PRIVATE, spec=claim),
        resource("storage.k8s.io/v1", "StorageClass", "disk", provisioner="example.com/disk", parameters={"a": SECRET}),
        resource("storage.k8s.io/v1", "CSINode", "gpu-1", spec={"drivers": [{"name": "a.example", "nodeID": SECRET}]}),
        resource("resource.k8s.io/v1", "DeviceClass", "gpu.example.com", spec={}),
        resource("node.k8s.io/v1", "RuntimeClass", "gpu", handler="gpu", scheduling={"tolerations": [DEDICATED]}),
        resource("scheduling.k8s.io/v1", "PriorityClass", "low", value=-1, description=SECRET),
        resource("v1", "ServiceAccount", "migrate", metadata=PRIVATE, imagePullSecrets=[{"name": SECRET}]),
        resource("v1", "ResourceQuota", "team", metadata={"namespace": "limited"}, spec={"hard": {"pods": "9"}}),
        resource("policy/v1", "PodDisruptionBudget", "db", spec={"minAvailable": 1, "selector": {}}),
        resource("autoscaling/v1", "HorizontalPodAutoscaler", "old", metadata=PRIVATE,
                 spec={"maxReplicas": 2, "scaleTargetRef": scaled}),
        *(controller(kind) for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")),
        job(),
    ]


def workloads():
    """Each one's verdict rests on another part of the snapshot."""
    port = pod_spec("general")
    port["containers"][0]["ports"] = [{"containerPort": 5432, "hostPort": 5432}]
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    specs = {
        "tainted": pod_spec("gpu"),
        "runtime": pod_spec("gpu", runtimeClassName="gpu", priorityClassName="low"),
        "large": pod_spec("general", "3"),
        "noisy": pod_spec("general"),
        "follower": pod_spec("general", affinity=near("db")),
        "port": port,
        "stored": pod_spec("general", volumes=volumes),
        "pooled": pod_spec("spot"),
    }
    limited = {**deployment("limited", pod_spec("general")), "metadata": {"name": "limited", "namespace": "limited"}}
    return [*(deployment(name, spec, 1) for name, spec in specs.items()), limited]


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(controllers=False) as running:
        running.run("create", "-f-", stdin="\n".join(map(json.dumps, cluster_objects())))
        yield running


@pytest.fixture
def run(plane, afflint, tmp_path):
    (tmp_path / "app.json").write_text("\n".join(map(json.dumps, workloads())))

    def run(*arguments, kubeconfig=plane.kubeconfig):
        environment = {**os.environ, "KUBECONFIG": str(kubeconfig)}
        return subprocess.run([afflint, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def listed(snapshot):
    return json.loads(snapshot)["metadata"]["annotations"]["afflint/listed-kinds"].split(",")


def test_it_is_safe_to_commit_and_diffs_well(plane, run):
    first = run("snapshot")
    assert (first.returncode, first.stderr) == (0, "")
    assert SECRET not in first.stdout and ADDRESS not in first.stdout
    items = json.loads(first.stdout)["items"]
    assert {one["kind"] for one in items} == set(listed(first.stdout)) == {one["kind"] for one in cluster_objects()}
    assert [one["metadata"]["name"] for one in items[:3]] == ["general-1", "general-2", "gpu-1"]

    plane.run("annotate", "node", "gpu-1", "heartbeat=now")
    assert run("snapshot").stdout == first.stdout


def test_a_snapshot_and_live_give_the_verdicts_of_the_whole_objects(plane, run, tmp_path):
    apply(plane, POOL_DEFINITION)
    plane.run("wait", "--for=condition=Established", "crd/nodepools.karpenter.sh")
    apply(plane, node_pool("spot"))
    assert run("snapshot", "--output", "small.json").stdout == ""
    small = (tmp_path / "small.json").read_text()
    whole = json.loads(plane.run("get", "-A", "-ojson", ",".join(listed(small))))
    (tmp_path / "whole.json").write_text(json.dumps({**whole, "metadata": json.loads(small)["metadata"]}))

    sources = ["--nodes=whole.json", "--nodes=small.json", "--live"]
    expected, *others = (json.loads(run("explain", "app.json", one, "--format=json").stdout) for one in sources)
    # Only a snapshot has an age to tell.
    assert [len(one["summary"].pop("assumed")) for one in (expected, *others)] == [1, 1, 0]
    assert others == [expected, expected]
    errors = {one["workload"].split("/")[-1]: one["rule"] for one in expected["findings"] if one["severity"] == "error"}
    assert errors == {
        "tainted": "missing-toleration",
        "large": "insufficient-resources",
        "limited": "insufficient-resources",
        "noisy": "unsatisfiable-anti-affinity",
        "port": "host-port-conflict",
    }
    assert run("app.json", "--live").returncode == 1


def test_a_template_has_changed_only_where_the_api_server_says_so(plane, run, tmp_path):
    """The API server refuses any change to a Job's template, so it is the judge of what counts as one."""
    run("snapshot", "--output", "small.json")
    (tmp_path / "whole.json").write_text(plane.run("get", "-ojson", "nodes,jobs"))
    for manifest, is_changed in ((job(), False), (job("example/migrate:2"), True)):
        (tmp_path / "job.json").write_text(json.dumps(manifest))
        applied = plane.kubectl("apply", "--dry-run=server", "-f-", stdin=json.dumps(manifest))
        assert ("field is immutable" in applied.stderr) == is_changed
        for source in ("--nodes=whole.json", "--nodes=small.json", "--live"):
            assert ("immutable-field" in run("job.json", source).stdout) == is_changed, source


def test_it_records_the_servers_version(plane, run):
    recorded = json.loads(run("snapshot").stdout)["metadata"]["annotations"]["afflint/server-version"]
    assert plane.api("GET", "/version")["gitVersion"] == recorded


def test_nodes_only(run):
    snapshot = run("snapshot", "--nodes-only").stdout
    assert listed(snapshot) == ["Node"] and {one["kind"] for one in json.loads(snapshot)["items"]} == {"Node"}


def test_a_forbidden_kind_is_a_warning_and_stays_unknown(plane, run):
    plane.run("create", "serviceaccount", "viewer")
    viewer = kubeconfig_of(plane, "default", "viewer")
    refused = run("snapshot", kubeconfig=viewer)
    assert (refused.returncode, refused.stdout) == (2, "") and "nodes is forbidden" in refused.stderr

    plane.run("create", "clusterrole", "viewer", "--verb=list", "--resource=nodes,namespaces")
    plane.run("create", "clusterrolebinding", "viewer", "--clusterrole=viewer", "--serviceaccount=default:viewer")
    partial = run("snapshot", kubeconfig=viewer)
    assert partial.returncode == 0 and "warning: may not list pods" in partial.stderr
    assert listed(partial.stdout) == ["Node", "Namespace"]


def test_no_error_rests_on_pools_that_may_not_be_listed(plane, run, tmp_path):
    apply(plane, POOL_DEFINITION)
    plane.run("wait", "--for=condition=Established", "crd/nodepools.karpenter.sh")
    plane.run("create", "serviceaccount", "limited")
    plane.run("create", "clusterrole", "limited", "--verb=list", "--resource=nodes")
    plane.run("create", "clusterrolebinding", "limited", "--clusterrole=limited", "--serviceaccount=default:limited")
    limited = kubeconfig_of(plane, "default", "limited")
    (tmp_path / "app.json").write_text(json.dumps(deployment("pooled", pod_spec("spot"))))
    assert "may not list nodepools" in run("snapshot", "--output=cluster.json", kubeconfig=limited).stderr
    for source in ("--live", "--nodes=cluster.json"):
        report = json.loads(run("app.json", source, "--format=json", kubeconfig=limited).stdout)
        assert [one["severity"] for one in report["findings"]] == ["warning"]
        assert run("app.json", source, "--fixed-nodes", kubeconfig=limited).returncode == 1


def test_a_node_class_is_taken_in_without_its_user_data(plane, run, tmp_path):
    for one in (POOL_DEFINITION, definition("karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses")):
        apply(plane, one)
        plane.run("wait", "--for=condition=Established", f"crd/{one['metadata']['name']}")
    spec = {"userData": SECRET, "blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "100Gi"}}]}
    status = {"subnets": [{"id": SECRET, "zone": "eu-west-1a"}]}
    apply(plane, resource("karpenter.k8s.aws/v1", "EC2NodeClass", "default", spec=spec, status=status))
    apply(plane, node_pool("spot"))
    run("snapshot", "--output=classes.json")
    plane.run("delete", "crd", "ec2nodeclasses.karpenter.k8s.aws")
    assert SECRET not in (tmp_path / "classes.json").read_text()

    for disk, zone, code in (("80Gi", "eu-west-1a", 0), ("95Gi", "eu-west-1a", 1), ("80Gi", "eu-west-1b", 1)):
        wanting = pod_spec("spot")
        wanting["nodeSelector"]["topology.kubernetes.io/zone"] = zone
        wanting["containers"][0]["resources"]["requests"]["ephemeral-storage"] = disk
        (tmp_path / "disk.json").write_text(json.dumps(deployment("disk", wanting)))
        assert run("disk.json", "--nodes=classes.json").returncode == code, (disk, zone)


def test_the_kubeconfig_is_read_as_kubectl_reads_it(plane, run, tmp_path):
    stranger = {
        "current-context": "stranger",
        "contexts": [{"name": "stranger", "context": {"cluster": "loopback", "user": "stranger"}}],
        "users": [{"name": "stranger", "user": {"token": "wrong"}}],
    }
    (tmp_path / "first").write_text(json.dumps(stranger))
    merged = os.pathsep.join(["absent", "first", str(plane.kubeconfig)])
    assert "401 Unauthorized" in run("snapshot", kubeconfig=merged).stderr
    assert run("snapshot", "--context=loopback", kubeconfig=merged).returncode == 0

    (tmp_path / "bare").write_text(plane.kubeconfig.read_text().replace("https://", ""))
    assert run("snapshot", kubeconfig="bare").returncode == 0


def test_it_lists_in_pages_and_leaves_out_finished_pods(plane, run):
    for index in range(520):
        plane.api("POST", "/api/v1/namespaces/default/pods", pod(f"many-{index}", pod_spec("gpu", nodeName="gpu-1")))
    plane.api("PATCH", "/api/v1/namespaces/default/pods/many-0/status", {"status": {"phase": "Succeeded"}})
    names = [one["metadata"]["name"] for one in json.loads(run("snapshot").stdout)["items"] if one["kind"] == "Pod"]
    assert names == sorted(["db-1", "db-2", *(f"many-{index}" for index in range(1, 520))])
