import kubernetes_validate
import pytest
import yaml

from deployments import DEPLOY, helm, render, run

ALERTS = (DEPLOY / "monitoring" / "alerts.yaml").read_text()
SECRETS = {"tls": "public", "internalTls": "internal", "tokens": "tokens"}
OPEN = {"allowUnauthenticated": True}
EVERYTHING = {
    "secrets": SECRETS | {"clientCa": "clients"},
    "imagePullSecrets": ["registry"],
    "policy": {"configMap": "policies", "name": "site.safetensors"},
    "pinnedSites": {"main hall": 1},
    "replicas": {"count": 12, "nodeSelector": {"pool": "cpu"}, "tolerations": [{"operator": "Exists"}]},
    "proxy": {"shareConnections": True, "podAnnotations": {"note": "a: b"}},
    "service": {"type": "LoadBalancer", "port": 443},
    "monitoring": {"serviceMonitor": True, "alerts": ALERTS, "labels": {"release": "prometheus"}},
}


@pytest.fixture(scope="module")
def objects():
    return render(EVERYTHING)


def of_kind(objects, *kinds):
    return [item for (kind, _), item in objects.items() if kind in kinds]


def selects(selector, item):
    return selector.items() <= item["metadata"]["labels"].items()


@pytest.mark.parametrize("values", [OPEN, {"secrets": SECRETS}, EVERYTHING], ids=["open", "usual", "all"])
def test_the_chart_passes_helm_lint_and_the_kubernetes_schemas(values):
    helm("lint", "--strict", values=values)
    for item in render(values).values():
        if item["apiVersion"] != "monitoring.coreos.com/v1":  # not Kubernetes' own
            for version in ("1.27", "1.35"):
                kubernetes_validate.validate(item, version, strict=True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "or set allowUnauthenticated=true"),
        ({"secrets": SECRETS | {"tokens": ""}}, "secrets.tokens or secrets.clientCa"),
        ({"secrets": SECRETS | {"tls": ""}}, "give secrets.tls"),
        ({"secrets": SECRETS | {"internalTls": ""}}, "secrets.internalTls"),
        (OPEN | {"secrets": {"clientCa": "clients"}}, "secrets.clientCa needs secrets.tls"),
        (OPEN | {"image": ""}, "image is required"),
        (OPEN | {"policy": {"configMap": "policies"}}, "policy.configMap needs policy.name"),
        (OPEN | {"pinnedSites": {"hall": 3}}, 'sends "hall" to replica 3, but the last is 2'),
        (OPEN | {"monitoring": {"alerts": "alerts.yaml"}}, "--set-file"),
        (OPEN | {"replicas": {"count": 0}}, "count"),
        (OPEN | {"secret": SECRETS}, "secret"),
    ],
)
def test_unsafe_or_mistaken_values_are_refused(values, message):
    assert message in helm("template", values=values, status=1).stderr


def test_every_pod_is_confined_limited_probed_without_tls_and_under_a_disruption_budget(objects):
    workloads = of_kind(objects, "StatefulSet", "Deployment")
    assert len(workloads) == 2
    for workload in workloads:
        pod = workload["spec"]["template"]
        (container,) = pod["spec"]["containers"]
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert container[probe]["httpGet"]["port"] == "metrics"
        budgets = [budget["spec"] for budget in of_kind(objects, "PodDisruptionBudget")]
        assert [
            each["maxUnavailable"] for each in budgets if selects(each["selector"]["matchLabels"], pod)
        ] == [1]


def test_a_replica_counts_as_ready_only_after_the_proxies_have_had_time_to_use_it(objects):
    (container,) = objects["StatefulSet", "edgepick-replica"]["spec"]["template"]["spec"]["containers"]
    probe = container["readinessProbe"]
    assert (probe["successThreshold"] - 1) * probe["periodSeconds"] >= 10
    for index in range(EVERYTHING["replicas"]["count"]):
        assert objects["Service", f"edgepick-replica-{index}"]["spec"]["publishNotReadyAddresses"]


def test_clients_reach_only_the_proxy_and_only_its_grpc_port(objects):
    service = objects["Service", "edgepick"]["spec"]
    assert selects(service["selector"], objects["Deployment", "edgepick-proxy"]["spec"]["template"])
    assert not selects(service["selector"], objects["StatefulSet", "edgepick-replica"]["spec"]["template"])
    assert [port["targetPort"] for port in service["ports"]] == ["grpc"]


def test_each_pod_is_scraped_through_one_service(objects):
    scraped = [
        service["metadata"]["name"]
        for monitor in of_kind(objects, "ServiceMonitor")
        for service in of_kind(objects, "Service")
        if selects(monitor["spec"]["selector"]["matchLabels"], service)
        and monitor["spec"]["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]
    ]
    assert sorted(scraped) == ["edgepick-proxy-metrics", "edgepick-replica-metrics"]
    assert objects["PrometheusRule", "edgepick"]["spec"] == yaml.safe_load(ALERTS)


@pytest.mark.parametrize("change", [{"replicas": {"count": 4}}, {"pinnedSites": {"hall": 2}}])
def test_a_change_of_routes_restarts_the_proxies_and_no_replica(change):
    values = OPEN | {"pinnedSites": {"hall": 1}}
    old, new = render(values), render(values | change)
    proxy, replica = ("Deployment", "edgepick-proxy"), ("StatefulSet", "edgepick-replica")
    assert old[proxy]["spec"]["template"] != new[proxy]["spec"]["template"]
    assert old[replica]["spec"]["template"] == new[replica]["spec"]["template"]


def test_the_largest_release_has_a_configuration_that_fits_and_parses(tmp_path):
    largest = render(OPEN | {"replicas": {"count": 256}})
    config = largest["ConfigMap", "edgepick-proxy"]["data"]["haproxy.cfg"]
    assert len(config) < 1 << 20  # a ConfigMap's limit
    (tmp_path / "haproxy.cfg").write_text(config.replace(" edgepick-replica-", " 127.0.1."))
    assert "WARNING" not in run("haproxy", "-c", "-f", tmp_path / "haproxy.cfg").stderr
