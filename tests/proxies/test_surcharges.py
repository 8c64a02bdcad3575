"""What `edgepick-proxy` tells the service of its device's energy and access point."""

import os

import pytest

from edgepick.serving.credential_files import File
from edgepick.serving.errors import BadSetting
from edgepick_client.http.readings import Reading
from model_server import model_server
from proxy_fleet import program
from scripted_service import eventually, scripted_service


def test_queries_follow_the_options_the_header_and_the_files(tmp_path):
    def stated(**headers):
        assert proxy.call(**headers).status == 200
        return service.queries[-1].device

    battery, access_point = tmp_path / "capacity", tmp_path / "bssid"
    battery.write_text("50\n")
    access_point.write_text("hall\n")
    options = ["--compute-watts=4", "--upload-watts=2", "--seconds-per-joule=0.5", "--seconds-per-money=7"]
    options += ["--battery-file", battery, "--access-point-file", access_point]
    options += ["--device=robot", "--kind=detect,local-penalty-ms=250"]
    with (
        scripted_service() as service,
        model_server("local") as model,
        program("proxy", "--target", service.target, "--local", model.url, *options) as proxy,
    ):
        device = stated()
        assert (device.surcharge_per_compute_second, device.surcharge_per_upload_second) == (4, 2)
        assert (device.seconds_per_money, device.surcharge_seconds, device.access_point) == (7, 0.25, "hall")
        assert stated(edgepick_local_penalty_ms=0).surcharge_seconds == 0
        assert proxy.call(Edgepick_Local_Penalty_Ms=-1).status == 400

        battery.write_text("low")
        access_point.write_text("dock")
        eventually(lambda: "--battery-file: must be a number" in "".join(proxy.log))
        eventually(lambda: stated().access_point == "dock")
        assert stated().surcharge_per_compute_second == 4
        battery.write_text("25")
        eventually(lambda: stated().surcharge_per_compute_second == 8)


@pytest.mark.parametrize("make", [os.mkfifo, str])
def test_a_file_that_is_a_pipe_or_is_missing_is_refused(tmp_path, make):
    make(tmp_path / "capacity")
    with pytest.raises(BadSetting, match=r"^--battery-file .* is missing, or is not a regular file"):
        Reading(File("--battery-file", tmp_path / "capacity"), pytest.fail)
