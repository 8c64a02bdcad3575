import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from edgepick_policy.errors import UserError
from edgepick_policy.learned.features import FLEET_FEATURES
from edgepick_policy.learned.file import read_model, write_model
from edgepick_policy.policy import learned_policy, load_policy
from edgepick_simulator.engine.simulation import simulate
from edgepick_simulator.scenario.loading import load_scenario
from edgepick_simulator.workload.episode import draw_episode
from policies import random_model


@pytest.fixture
def path(tmp_path):
    write_model(replace(random_model(), training={"scenarios": "mine"}), tmp_path / "policy.safetensors")
    return tmp_path / "policy.safetensors"


def header_of(path):
    with safe_open(path, framework="numpy") as file:
        return json.loads(file.metadata()["edgepick"])


def rewrite(path, header=None, **tensors):
    metadata = {"edgepick": json.dumps(header_of(path) | (header or {}))}
    save_file(load_file(path) | tensors, path, metadata)


@pytest.mark.parametrize("recipe", ["fleet", "paper"])
def test_a_saved_and_loaded_policy_takes_the_same_actions(recipe, tmp_path):
    model, episode = random_model(recipe, seed=1), draw_episode(load_scenario("standard"), 0, 0)
    write_model(model, tmp_path / "p")
    before = simulate(episode, learned_policy(model, "before")).tasks["placement"]
    assert len(set(before.tolist())) > 1
    assert (simulate(episode, load_policy(str(tmp_path / "p"))).tasks["placement"] == before).all()


def test_the_file_names_its_format_inputs_and_training(path):
    header = header_of(path)
    assert header["format_version"] == 1
    assert len(header["inputs"]) == len(load_file(path)["scaling"])
    assert read_model(path).training == {"scenarios": "mine"}


def test_the_version_follows_the_weights():
    versions = [learned_policy(random_model(seed=seed), "").version for seed in (0, 0, 1)]
    assert versions[0] == versions[1] != versions[2]


def with_inputs(model, rows):
    """The same model, with only these of its inputs, in this order."""
    networks = model.networks._replace(weights_1=np.ascontiguousarray(model.networks.weights_1[:, rows]))
    features = tuple(model.features[row] for row in rows)
    return replace(model, features=features, networks=networks, scaling=model.scaling[rows])


def placements_from_file(model, path):
    write_model(model, path)
    episode = draw_episode(load_scenario("standard"), 0, 0)
    return simulate(episode, load_policy(str(path))).tasks["placement"].tolist()


@pytest.mark.parametrize("recipe", ["fleet", "paper"])
def test_a_file_with_its_inputs_in_another_order_decides_the_same(recipe, path):
    model = random_model(recipe, seed=1)
    shuffled = with_inputs(model, np.random.default_rng(0).permutation(len(model.features)))
    expected = placements_from_file(model, path)
    assert placements_from_file(shuffled, path) == expected
    # The comparison can fail: the same weights under the wrong names do decide differently.
    assert placements_from_file(replace(shuffled, features=model.features), path) != expected


@pytest.mark.parametrize(("recipe", "name"), [("fleet", "concurrent_tasks"), ("paper", "size_bits")])
def test_an_input_that_a_file_lacks_has_zero_weight(recipe, name, path):
    model = random_model(recipe, seed=1)
    missing = model.features.index(name)
    lacking = with_inputs(model, np.delete(np.arange(len(model.features)), missing))
    weights = model.networks.weights_1.copy()
    weights[:, missing] = 0
    zeroed = replace(model, networks=model.networks._replace(weights_1=weights))
    expected = placements_from_file(zeroed, path)
    assert placements_from_file(lacking, path) == expected
    assert placements_from_file(model, path) != expected  # so the input did matter


def test_a_file_with_an_unknown_input_is_refused_by_its_name(path):
    rewrite(path, {"inputs": [*FLEET_FEATURES[:-1], "battery_level"]})
    with pytest.raises(UserError, match="recipe fleet has no input 'battery_level'"):
        load_policy(str(path))


@pytest.mark.parametrize("again", ["concurrent_tasks", "company"], ids=["same name", "its name in 0.1.0"])
def test_a_file_that_repeats_an_input_is_refused(again, path):
    rewrite(path, {"inputs": [again if name == "background_load" else name for name in FLEET_FEATURES]})
    with pytest.raises(UserError, match=r"names the input '.+' twice") as refusal:
        load_policy(str(path))
    assert str(path) in str(refusal.value)


def flip_last_weight(path):
    data = bytearray(path.read_bytes())
    data[-3] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "not a whole safetensors file"),
        (lambda path: path.write_text("slot_seconds = 0.1"), "not a whole safetensors file"),
        (lambda path: save_file({"weight": np.zeros(3)}, path), "edgepick did not write it"),
        (lambda path: rewrite(path, gains=np.float32([1, np.nan])), "gains holds NaN"),
        (lambda path: rewrite(path, biases_2=np.zeros((2, 63), np.float32)), "biases_2 is float32"),
        (lambda path: rewrite(path, gains=np.ones(2)), "gains is float64"),
        (lambda path: rewrite(path, {"format_version": 99}), "format version is 99"),
        (lambda path: rewrite(path, {"recipe": "other"}), "damaged header"),
        (lambda path: rewrite(path, {"inputs": header_of(path)["inputs"][1:]}), "weights_1 is float32"),
        (flip_last_weight, "checksum"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(path, damage, cause):
    damage(path)
    with pytest.raises(UserError, match=cause) as refusal:
        load_policy(str(path))
    assert str(path) in str(refusal.value)


def test_a_misspelt_rule_gets_the_nearest_name():
    with pytest.raises(UserError, match="did you mean 'two-choices'"):
        load_policy("two_choices")


def test_a_failed_write_leaves_the_old_file_and_no_draft(path):
    before = path.read_bytes()
    model = random_model()
    with pytest.raises(Exception, match=r"dtype|object"):
        write_model(replace(model, scaling=model.scaling.astype(object)), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
