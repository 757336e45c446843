"""The webhook behind a real API server, with the chart's arguments, certificate, registration and RBAC."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from admission import CHART, NAME, REGISTRATION, Webhook, apply, objects_of, render
from control_plane import ControlPlane, wait_for
from kubelets import settle
from objects import POOL_DEFINITION, deployment, near, node, node_pool, pod, pod_spec, resource

DEDICATED = {"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}
STRANDED = deployment("trainer", pod_spec("gpu"))
RUNNING = "afflint_reviews_running"
CURRENT = "afflint_cache_current"


def create(plane, *objects):
    plane.run("create", "-f-", stdin="\n".join(map(json.dumps, objects)))


def attempt(plane, manifest, *options):
    return plane.kubectl("create", "--dry-run=server", "-f-", *options, stdin=json.dumps(manifest))


def verdict(result):
    if result.returncode:
        assert "denied the request" in result.stderr
        return "denied"
    return "unchecked" if "unchecked" in result.stderr else "warned" if "Warning: [" in result.stderr else "admitted"


def becomes(plane, manifest, expected):
    wait_for(lambda: verdict(attempt(plane, manifest)) == expected, f"it was never {expected}", 90)


@pytest.fixture(scope="module")
def webhook(plane, afflint):
    create(plane, node("general-1", "general"), node("general-2", "general"), node("gpu-1", "gpu", DEDICATED))
    # Under Fail, a request that gets through has had the webhook's own answer.
    with Webhook(plane, afflint, "mode=enforce", "webhook.failurePolicy=Fail", "webhook.timeoutSeconds=20") as running:
        running.register()
        becomes(plane, STRANDED, "denied")
        yield running


def test_a_denial_a_warning_and_an_admission(plane, webhook):
    denial = attempt(plane, STRANDED).stderr
    for part in ("[missing-toleration]", "dedicated=gpu:NoSchedule", "tolerations:"):
        assert part in denial
    assert verdict(attempt(plane, pod("bare", pod_spec("gpu")))) == "denied"
    loose = {**pod_spec("gpu", tolerations=[DEDICATED]), "nodeSelector": {}}
    assert "Warning: [unpinned-toleration]" in attempt(plane, deployment("loose", loose)).stderr
    admission = attempt(plane, deployment("fine", pod_spec("gpu", tolerations=[DEDICATED])))
    assert (admission.returncode, admission.stderr) == (0, "")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"])
def test_every_kind_is_judged_with_the_api_servers_defaults(plane, webhook, kind):
    def of(pool):
        spec, version = deployment("one", pod_spec(pool))["spec"], "apps/v1"
        del spec["replicas"]
        if kind.endswith("Job"):
            spec, version = {"template": {"spec": pod_spec(pool, restartPolicy="Never")}}, "batch/v1"
        if kind == "CronJob":
            spec = {"schedule": "@daily", "jobTemplate": {"spec": spec}}
        return resource(version, kind, "one", spec=spec)

    assert [verdict(attempt(plane, of(pool))) for pool in ("general", "gpu")] == ["admitted", "denied"]


def test_the_charts_rbac_is_enough_and_read_only(plane, webhook):
    assert not [line for line in webhook.log() if line["level"] != "info"]
    for action in (["create", "pods"], ["patch", "nodes"], ["list", "secrets"]):
        assert plane.kubectl("auth", "can-i", *action, f"--as=system:serviceaccount:{NAME}:{NAME}").stdout == "no\n"


@pytest.mark.parametrize("namespace", ["kube-system", NAME])
def test_system_namespaces_are_left_out(plane, webhook, namespace):
    assert verdict(attempt(plane, STRANDED, "-n", namespace)) == "admitted"


def test_what_order_or_load_can_cure_is_only_a_warning(plane, webhook):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    follower = deployment("follower", pod_spec("general", affinity=near("cache")))
    assert "Warning: [unsatisfiable-pod-affinity]" in attempt(plane, follower).stderr
    database = deployment("db", pod_spec("general", volumes=volumes))
    assert "Warning: [missing-reference]" in attempt(plane, database).stderr

    large = pod("large", pod_spec("general", cpu="3"))
    assert verdict(attempt(plane, large)) == "admitted"
    create(plane, *(pod(app, pod_spec("general", "3", nodeName=f"general-{n}")) for n, app in [(1, "cache"), (2, "x")]))
    becomes(plane, large, "warned")
    assert verdict(attempt(plane, follower)) == "admitted"
    plane.run("delete", "pod", "cache", "x", "--force")
    becomes(plane, large, "admitted")


def test_a_taint_changes_the_verdict_and_what_runs_can_still_be_managed(plane, webhook):
    create(plane, node("edge-1", "edge"))
    web = deployment("web", pod_spec("edge"), replicas=4)
    probe = deployment("probe", pod_spec("edge"))
    becomes(plane, probe, "admitted")
    create(plane, web)
    plane.run("taint", "node", "edge-1", "closed=true:NoSchedule")
    becomes(plane, probe, "denied")

    def patch(spec):
        return verdict(plane.kubectl("patch", "deployment/web", "-p", json.dumps({"spec": spec})))

    assert patch({"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "plan9"}}}}) == "denied"
    spare = [{"key": key, "operator": "Exists"} for key in "ab"]
    for harmless in (
        {"containers": [{"name": "main", "resources": {"limits": {"memory": "2Gi"}, "requests": {"memory": "1Gi"}}}]},
        {"containers": [{"name": "main", "resources": {"limits": {"memory": "3Gi"}}}]},
        {"containers": [{"name": "main", "resources": {"requests": {"cpu": "5m"}}}]},
        {"tolerations": spare},
        {"tolerations": spare[::-1]},
    ):
        assert patch({"template": {"spec": harmless}}) == "warned"
    assert patch({"replicas": 3}) == "warned"
    plane.run("scale", "deployment/web", "--replicas=2")
    plane.run("label", "deployment/web", "team=shop")
    plane.run("rollout", "restart", "deployment/web")
    plane.run("set", "image", "deployment/web", "main=example/main:2")
    # The controllers go on to make a ReplicaSet and pods that cannot run.
    images = ("get", "pods", "-l", "app=web", "-o", "jsonpath={..image}")
    wait_for(lambda: "example/main:2" in plane.run(*images), "the controllers made no pod")
    plane.run("delete", "deployment/web", "--wait=false")

    plane.run("taint", "node", "edge-1", "closed-")
    becomes(plane, probe, "admitted")
    plane.run("cordon", "edge-1")
    becomes(plane, probe, "warned")
    plane.run("delete", "node", "edge-1")
    becomes(plane, probe, "denied")


def test_an_update_of_what_runs_is_denied_only_for_its_own_error(plane, webhook):
    create(plane, node("shop-1", "shop"))
    probe = deployment("probe", pod_spec("shop"))
    becomes(plane, probe, "admitted")
    create(plane, deployment("cart", pod_spec("shop"), replicas=2))
    hosts = ("get", "pods", "-l", "app=cart", "-o", "jsonpath={..nodeName}")
    wait_for(lambda: plane.run(*hosts) == "shop-1 shop-1", "its pods were not placed")
    settle(plane)

    def patch(spec):
        change = json.dumps({"spec": {"template": {"spec": spec}}})
        return verdict(plane.kubectl("patch", "deployment/cart", "--dry-run=server", "-p", change))

    lighter = {"containers": [{"name": "main", "resources": {"requests": {"cpu": "5m"}}}]}
    assert [patch(lighter), patch({"nodeSelector": {"pool": "gpu"}})] == ["admitted", "denied"]
    # Its pods go on running, and could not be placed again.
    plane.run("taint", "node", "shop-1", "closed=true:NoSchedule")
    becomes(plane, probe, "denied")
    assert [patch(lighter), patch({"nodeSelector": {"pool": "none"}})] == ["warned", "denied"]
    plane.run("delete", "deployment/cart", "node/shop-1", "--wait=false")


def apart_from(app):
    return {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}}


def test_a_create_that_installs_is_only_warned_of_its_rollouts(plane, webhook):
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart_from("pair")]}}
    result = attempt(plane, deployment("pair", pod_spec("general", affinity=affinity), replicas=2))
    assert verdict(result) == "warned" and "[rollout-deadlock]" in result.stderr


def running_pods(plane, app):
    settle(plane)
    return plane.run("get", "pods", "-l", f"app={app}", "--field-selector=status.phase=Running", "-oname").split()


def test_a_workload_whose_updates_would_hang_can_be_brought_back(plane, webhook):
    create(plane, *(node(f"trio-{number}", "trio") for number in range(3)))
    trio = deployment("trio", pod_spec("trio", affinity=near("trio", "podAntiAffinity")), replicas=3)
    becomes(plane, trio, "warned")

    def applied(manifest):
        return verdict(plane.kubectl("apply", "-f-", stdin=json.dumps(manifest)))

    assert applied(trio) == "warned"
    plane.run("scale", "deployment/trio", "--replicas=0")
    assert applied(trio) == "warned"
    wait_for(lambda: len(running_pods(plane, "trio")) == 3, "its pods were not placed")
    assert applied(deployment("trio", pod_spec("trio"), replicas=3)) == "warned"  # The old pods repel the new.
    wait_for(lambda: len(plane.run("get", "rs", "-l", "app=trio", "-oname").split()) == 2, "no rollout began")
    assert verdict(plane.kubectl("rollout", "undo", "deployment/trio")) == "warned"
    plane.run("delete", "deployment/trio", "--wait=false")
    plane.run("delete", "nodes", "--wait=false", "-l", "pool=trio")


def test_a_stuck_rollout_can_be_undone_though_the_old_pods_could_not_be_placed_again(plane, webhook):
    create(plane, node("till-1", "till"))
    probe = deployment("probe", pod_spec("till"))
    becomes(plane, probe, "admitted")
    create(plane, deployment("till", pod_spec("till")))
    wait_for(lambda: len(running_pods(plane, "till")) == 2, "its pods were not placed")
    plane.run("taint", "node", "till-1", "closed=true:NoSchedule")
    becomes(plane, probe, "denied")
    spec = {"tolerations": [{"key": "closed", "operator": "Exists"}], "affinity": near("absent")}
    plane.run("patch", "deployment/till", "-p", json.dumps({"spec": {"template": {"spec": spec}}}))
    wait_for(lambda: len(plane.run("get", "rs", "-l", "app=till", "-oname").split()) == 2, "no rollout began")
    assert verdict(plane.kubectl("rollout", "undo", "deployment/till")) == "warned"
    plane.run("delete", "deployment/till", "node/till-1", "--wait=false")


def test_a_passing_state_of_a_node_is_only_a_warning(plane, webhook):
    trainer = deployment("trainer", pod_spec("lab"), replicas=1)
    trainer["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": "1"}
    create(plane, node("lab-1", "lab"))
    becomes(plane, deployment("probe", pod_spec("lab")), "admitted")
    assert verdict(attempt(plane, trainer)) == "denied"
    for capacity, allocatable, expected in [(4, 0, "warned"), (4, 4, "admitted"), (0, 0, "warned"), (4, 4, "admitted")]:
        status = {"capacity": {"nvidia.com/gpu": capacity}, "allocatable": {"nvidia.com/gpu": allocatable}}
        plane.api("PATCH", "/api/v1/nodes/lab-1/status", {"status": status})
        becomes(plane, trainer, expected)
    keys = ["node.cluster.x-k8s.io/uninitialized", "cni.istio.io/not-ready", "aws-node-termination-handler/spot-itn"]
    for key in keys:
        plane.run("taint", "node", "lab-1", f"{key}:NoSchedule")
        becomes(plane, trainer, "warned")
        plane.run("taint", "node", "lab-1", f"{key}-")
        becomes(plane, trainer, "admitted")
    plane.run("delete", "node/lab-1", "--wait=false")


def test_an_annotation_that_looks_like_ours_blinds_nothing(plane, webhook, afflint):
    odd = deployment("odd", pod_spec("general"), replicas=0)
    odd["metadata"]["annotations"] = {"afflint/template-digest": "x"}
    create(plane, odd, node("after-1", "after"))
    becomes(plane, deployment("probe", pod_spec("after")), "admitted")
    assert verdict(attempt(plane, STRANDED)) == "denied"
    assert not [line for line in webhook.log() if line["level"] != "info"]
    snapshot = subprocess.run([afflint, "snapshot", f"--kubeconfig={plane.kubeconfig}"], capture_output=True, text=True)
    assert (snapshot.returncode, snapshot.stderr) == (0, "") and '"x"' not in snapshot.stdout
    plane.run("delete", "deployment/odd", "node/after-1", "--wait=false")


def test_a_pod_is_judged_without_what_the_api_server_adds_to_it(plane, webhook):
    create(
        plane,
        resource("node.k8s.io/v1", "RuntimeClass", "boxed", handler="boxed", overhead={"podFixed": {"cpu": "1"}}),
        resource("scheduling.k8s.io/v1", "PriorityClass", "polite", value=5, preemptionPolicy="Never"),
    )

    def keyed(pool):
        term = {**apart_from("keyed"), "matchLabelKeys": ["version"], "mismatchLabelKeys": ["tenant"]}
        preferred = [{"weight": 1, "podAffinityTerm": term}]
        spread = {**apart_from("keyed"), "matchLabelKeys": ["version"], "maxSkew": 1}
        spread["whenUnsatisfiable"] = "ScheduleAnyway"
        apart = {
            "requiredDuringSchedulingIgnoredDuringExecution": [term],
            "preferredDuringSchedulingIgnoredDuringExecution": preferred,
        }
        classes = {"runtimeClassName": "boxed", "priorityClassName": "polite"}
        spec = pod_spec(pool, "2500m", affinity={"podAntiAffinity": apart}, topologySpreadConstraints=[spread])
        labels = {"app": "keyed", "version": "1", "tenant": "a"}
        return resource("v1", "Pod", "keyed", metadata={"labels": labels}, spec=spec | classes)

    wait_for(lambda: attempt(plane, keyed("general")).returncode == 0, "its classes were never found")
    becomes(plane, keyed("general"), "admitted")
    assert "denied the request: [missing-toleration]" in attempt(plane, keyed("gpu")).stderr


def test_slow_reviews_hold_up_nothing_and_stop_at_their_deadline(plane, webhook):
    roomy = [node(f"roomy-{number}", "roomy") for number in range(30)]
    for one in roomy:
        one["status"]["capacity"]["pods"] = "5000"
    create(plane, *roomy)
    terms = [{"weight": 1, "podAffinityTerm": apart_from("slow")}] * 2000
    affinity = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
    slow = deployment("slow", pod_spec("roomy", "0", affinity=affinity), replicas=150_000)
    late = deployment("late", pod_spec("late"))
    slow_ones = 6

    with ThreadPoolExecutor(slow_ones) as clients:
        answers = [clients.submit(attempt, plane, slow) for _ in range(slow_ones)]
        wait_for(lambda: webhook.metric(RUNNING) == slow_ones, "the slow reviews did not all begin")
        assert verdict(attempt(plane, late)) == "denied"
        create(plane, node("late-1", "late"))
        becomes(plane, late, "admitted")
        assert not any(answer.done() for answer in answers), "that had to wait for a slow review"
        assert all("did not finish in time" in answer.result().stderr for answer in answers)

    wait_for(lambda: webhook.metric(RUNNING) == 0, "reviews went on past their deadline", 10)
    plane.run("delete", "nodes", "--wait=false", "-l", "pool in (roomy, late)")


def test_the_workload_that_would_trigger_a_scale_up_is_never_denied(plane, webhook):
    wanting = deployment("burst", pod_spec("spot"))
    assert verdict(attempt(plane, wanting)) == "denied"
    plane.run("label", "node", "general-1", "karpenter.sh/nodepool=general")
    becomes(plane, wanting, "warned")
    plane.run("label", "node", "general-1", "karpenter.sh/nodepool-")
    becomes(plane, wanting, "denied")

    # Karpenter is installed while the webhook runs.
    create(plane, POOL_DEFINITION)
    plane.run("wait", "--for=condition=Established", "crd/nodepools.karpenter.sh")
    create(plane, node_pool("spot"))
    becomes(plane, wanting, "admitted")
    plane.run("delete", "nodepool", "spot")
    becomes(plane, wanting, "denied")


def test_the_ignore_annotation(plane, webhook):
    excused = {**STRANDED, "metadata": {"name": "trainer", "annotations": {"afflint/ignore": "missing-toleration"}}}
    assert verdict(attempt(plane, excused)) == "admitted"


def test_certificate_rotation(plane, webhook):
    webhook.rotate_certificate()
    wait_for(lambda: any(line["message"] == "certificate reloaded" for line in webhook.log()), "no reload")
    webhook.register()
    # A restarted API server has no connection left from the old certificate.
    plane.stop("kube-apiserver")
    plane.resume("kube-apiserver")
    becomes(plane, STRANDED, "denied")


def test_it_admits_while_stale_and_catches_up_after_an_api_server_restart(plane, webhook):
    create(plane, node("brief-1", "brief"))
    brief = deployment("brief", pod_spec("brief"))
    becomes(plane, brief, "admitted")
    plane.stop("kube-apiserver")
    try:
        wait_for(lambda: webhook.metric(CURRENT) == 0, "it never noticed")
        request = {"uid": "1", "operation": "CREATE", "namespace": "default", "object": STRANDED}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        response = json.loads(webhook.request("/validate", review)[1])["response"]
        assert response["allowed"] and "stale" in response["warnings"][0]
        assert webhook.request("/readyz")[0] == 200
        # Paused, it misses the deletion, and must catch up on it.
        webhook.process.send_signal(signal.SIGSTOP)
    finally:
        plane.resume("kube-apiserver")
    plane.run("delete", "node", "brief-1")
    webhook.process.send_signal(signal.SIGCONT)
    becomes(plane, brief, "denied")
    create(plane, node("brief-2", "brief"))
    becomes(plane, brief, "admitted")


def test_pools_that_it_may_not_read_stop_denials(plane, webhook):
    apply(plane, POOL_DEFINITION)
    path = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{NAME}"
    role = plane.api("GET", path)
    plane.api("PATCH", path, {"rules": [rule for rule in role["rules"] if "nodepools" not in rule["resources"]]})
    becomes(plane, STRANDED, "warned")
    plane.api("PATCH", path, {"rules": role["rules"]})
    becomes(plane, STRANDED, "denied")


def test_a_pool_that_it_cannot_read_is_named_and_counts_as_unknown(plane, webhook):
    create(plane, resource("karpenter.sh/v1", "NodePool", "odd", spec={"template": {"spec": {"taints": 7}}}))
    becomes(plane, STRANDED, "warned")
    assert [line["object"] for line in webhook.log() if "object" in line] == ["NodePool/odd"]
    plane.run("delete", "nodepool", "odd")
    becomes(plane, STRANDED, "denied")


def test_sigterm_turns_unready_goes_on_serving_and_exits_0(plane, webhook):
    webhook.process.terminate()
    wait_for(lambda: webhook.request("/readyz")[0] == 503, "it stayed ready")
    assert webhook.request("/healthz")[0] == 200
    assert webhook.process.wait(60) == 0
    webhook.unregister()


def test_the_api_server_accepts_the_chart_and_an_upgrade_keeps_its_certificate(plane, webhook):
    plane.run("label", "namespace", NAME, "pod-security.kubernetes.io/warn=restricted")
    manifests = render(plane, "--dry-run=server", "--take-ownership").replace(f"name: {NAME}\n", "name: second\n")
    assert plane.kubectl("apply", "--server-side", "--dry-run=server", "-f-", stdin=manifests).stderr == ""

    chart = {one["kind"]: one for one in objects_of(plane, manifests)}
    assert chart["Secret"]["data"] == plane.api("GET", f"/api/v1/namespaces/{NAME}/secrets/{NAME}-tls")["data"]
    registration = chart["ValidatingWebhookConfiguration"]["webhooks"][0]
    assert (registration["failurePolicy"], chart["Deployment"]["spec"]["replicas"]) == ("Ignore", 2)
    assert "--mode=warn" in chart["Deployment"]["spec"]["template"]["spec"]["containers"][0]["args"]


def test_helm_upgrades_it_after_aks_has_patched_the_registration():
    with ControlPlane(controllers=False) as plane:

        def helm(*arguments):
            where = [f"--namespace={NAME}", f"--kubeconfig={plane.kubeconfig}"]
            result = subprocess.run(["helm", *arguments, NAME, CHART, *where], capture_output=True, text=True)
            assert result.returncode == 0, result.stderr

        helm("install", "--create-namespace")
        managed = {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}
        registration = plane.api("GET", f"{REGISTRATION}/{NAME}")
        for one in registration["webhooks"]:
            one["namespaceSelector"].setdefault("matchExpressions", []).append(managed)
        plane.api("PUT", f"{REGISTRATION}/{NAME}?fieldManager=admissionsenforcer", registration)

        helm("upgrade", "--set=webhook.excludedNamespaces={batch}")
        for one in plane.api("GET", f"{REGISTRATION}/{NAME}")["webhooks"]:
            assert one["namespaceSelector"] == {"matchExpressions": [managed]}
            assert '"batch"' in one["matchConditions"][0]["expression"]
        ports = plane.run("get", "deployment", NAME, "-n", NAME, "-ojsonpath={..containerPort}")
        assert ports == "10250", "private GKE clusters let no other unprivileged port through"


@pytest.mark.parametrize("values", ["{}", "{certManager: {enabled: true}, redact: true, ignoreAnnotation: false}"])
def test_the_chart_passes_afflint(afflint, tmp_path, values):
    (tmp_path / "values.yaml").write_text(values)
    (tmp_path / "nodes.json").write_text(json.dumps(node("only", "general")))
    command = [afflint, CHART, "--values=values.yaml", "--nodes=nodes.json", "--format=json"]
    report = json.loads(subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout)
    assert (report["findings"], [one["placed"] for one in report["workloads"]]) == ([], [2])
