"""Seeded fuzzing of a live site: any mix of reports, queries and outcomes leaves its answers in range."""

from contextlib import suppress
from math import inf
from random import Random

import numba
import pytest

from compiled.fuzzing import IDS, arbitrary
from edgepick.v1 import offloading_pb2 as pb
from edgepick_policy.policy import load_policy
from edgepick_server.auth.access import Caller
from edgepick_server.refusals import BadRequest
from edgepick_server.telemetry.decision_log import DecisionLog
from edgepick_simulator.calibration.log import Decision, log_files, read_log
from servers import InProcess

ROUNDS = 10_000 if numba.config.BOUNDSCHECK else 1500


def any_message(message_type, dice):
    message = arbitrary(message_type.DESCRIPTOR, dice, dice.choice([0, 0, 0.1]))
    for name in ("site_id", "simulation", "period_seconds"):
        if name in message.DESCRIPTOR.fields_by_name:
            message.ClearField(name)
    return message


@pytest.mark.parametrize("policy", ["default", "home"])
@pytest.mark.slow
def test_a_site_that_hears_anything(policy, tmp_path):
    log = DecisionLog(tmp_path, 1 << 30)
    server, dice, now, answers = InProcess(load_policy(policy), log), Random(policy), 0.0, 0
    for number in range(ROUNDS):
        now += dice.choice([0, 0, 0.01, 0.3]) + 700 * (number % 1000 == 999)
        server.state.expire(now)
        with suppress(BadRequest):
            server.report_load(any_message(pb.ReportLoadRequest, dice), now)
        request, outcome = any_message(pb.DecideRequest, dice), any_message(pb.Outcome, dice)
        request.site_edges, request.task.kind, request.task_id = (
            dice.random() < 0.7,
            dice.choice("ab"),
            str(number),
        )
        with suppress(BadRequest):
            decision = server.decide(request, now)
            answers += 1
            for name in ("expected_delay_seconds", "run_seconds", "network_seconds", "upload_seconds"):
                assert 0 <= getattr(decision, name) < inf
            assert decision.placement != pb.PLACEMENT_LOCAL or not request.device.cannot_run
            if dice.random() < 0.8:
                outcome.decision_id, outcome.device_id = decision.decision_id, request.device_id
                outcome.placement, outcome.edge_id, outcome.age_seconds = (
                    decision.placement,
                    decision.edge_id,
                    0,
                )
                if dice.random() < 0.5:
                    outcome.split = decision.split
                    outcome.task.CopyFrom(request.task)
                unknown = "task", "run_seconds", "network_seconds", "device_run_seconds"
                for name in dice.sample(unknown, dice.randrange(5)):
                    outcome.ClearField(name)
        server.feedback.report_outcomes(pb.ReportOutcomesRequest(outcomes=[outcome]), Caller())
        for edge in server.list_edges(now, device_id=dice.choice(IDS), kinds="ab").values():
            assert 0 <= edge.bits_per_second < inf
            assert all(0 <= kind.seconds_per_cycle < inf for kind in edge.kinds)
    log.close()
    logged = sum(isinstance(line, Decision) for line in read_log(log_files(tmp_path), pytest.fail))
    assert answers >= logged >= answers - log.lost_lines
    assert logged > ROUNDS / 3
