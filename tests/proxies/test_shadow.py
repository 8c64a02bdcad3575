"""In shadow the proxy moves, delays and fails nothing, and the site still learns."""

import signal

from edgepick.v1 import offloading_pb2 as pb
from servers import wait_until


def test_every_task_goes_to_the_balancer_and_the_site_learns_from_it(fleet):
    balancer = fleet.edge("a")  # which names itself, as a balancer is told to name its edges
    fleet.edge("idle")
    proxy = fleet.proxy(
        "--shadow", f"http://{balancer.address}", "--deadline-ms", 1, "--may-drop", local=True
    )
    before = fleet.service.metric("edgepick_decisions_total", placement="edge")
    statuses = [proxy.call(x_sleep=0.05, x_status=status).status for status in (200, 200, 500, 422)]
    assert statuses == [200, 200, 500, 422]
    assert proxy.call(Edgepick_Work="nonsense").status == 200
    assert [len(model.seen) for model in fleet.models.values()] == [5, 0, 0]

    def counts():
        return fleet.service.stub.GetStatus(pb.GetStatusRequest(site_id=fleet.site)).sites[0].edges[0].tasks

    wait_until(lambda: (counts().late, counts().failed) == (2, 1))
    assert 0.05 <= fleet.edges("detect")["a"].kinds[0].seconds_per_cycle < 5
    assert fleet.service.metric("edgepick_decisions_total", placement="edge") == before


def test_tasks_go_on_while_the_service_is_frozen(fleet):
    proxy = fleet.proxy("--shadow", fleet.model("balancer").url)
    fleet.service.process.send_signal(signal.SIGSTOP)
    try:
        assert {proxy.call().headers["X-Server"] for _ in range(5)} == {"balancer"}
        proxy.call(Host="models.example")
        assert ("Host", "models.example") in fleet.models["balancer"].seen[-1].headers
    finally:
        fleet.service.process.send_signal(signal.SIGCONT)
