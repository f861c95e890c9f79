import pytest

from tests.deploy.images import stages
from tests.deploy.manifests import compose


@pytest.mark.parametrize("variables", [{}, {"MASKSTREAM_API_KEYS": ""}])
def test_without_keys_every_port_is_published_on_loopback(variables):
    services = compose("gpu", "monitoring", **variables)
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}


def test_with_keys_only_the_frontend_is_published_further_and_it_demands_them():
    services = compose("gpu", "monitoring", MASKSTREAM_API_KEYS="one,two")
    open_to_all = {name for name in services for port in services[name].get("ports", ()) if "host_ip" not in port}
    assert open_to_all == {"frontend"}
    assert services["frontend"]["environment"]["MASKSTREAM_API_KEYS"] == "one,two"
    assert "MASKSTREAM_ALLOW_NO_KEYS" not in services["frontend"]["environment"]


def test_profiles_add_their_services():
    assert set(compose()) == {"redis", "frontend", "worker"}
    assert set(compose("gpu")) - set(compose()) == {"worker-gpu"}
    assert set(compose("monitoring")) - set(compose()) == {"prometheus", "grafana"}


def test_our_images_run_unprivileged_on_a_read_only_root():
    for service in compose("gpu").values():
        assert service["read_only"]
        if "build" in service:
            users = [value for instruction, value in stages()[service["build"]["target"]] if instruction == "USER"]
            assert users[-1] == "10001"
