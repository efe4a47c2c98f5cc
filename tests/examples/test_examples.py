"""The examples verify their own results, on any number of PEs and with nothing to warn about."""

import pytest
from harness import build, run

# Primes, so that no PE count divides them.
SIZES = {"stencil": 61, "histogram": 50021, "sort": 20011, "kmers": 3001, "bfs": 1009}

CONFIGURATIONS = {
    "alone": ("alone", 1, {}),
    "3": ("3", 3, {}),
    "5": ("5", 5, {}),
    "2+1": ("2+1", 3, {}),
    "checked": ("3", 3, {"ISOHEAP_CHECK": "1"}),
}


def example(name):
    return build(f"../examples/{name}.c", "-std=c17")


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_hello_passes_numbers_round_the_ring(configuration):
    layout, pes, env = CONFIGURATIONS[configuration]
    result = run(example("hello"), layout, env=env).ok()
    expected = [f"PE {pe} of {pes} received {(pe - 1) % pes}" for pe in range(pes)]
    assert sorted(result.out.splitlines()) == expected
    assert result.messages == []


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
@pytest.mark.parametrize("name", SIZES)
def test_example_verifies_its_result(name, configuration):
    layout, pes, env = CONFIGURATIONS[configuration]
    result = run(example(name), layout, SIZES[name], env=env).ok()
    assert result.out.startswith(f"{name}: {SIZES[name]} ")
    assert result.out.endswith(f" {pes} PEs: verified\n")
    assert result.messages == []


@pytest.mark.parametrize("name", SIZES)
def test_example_runs_without_arguments(name):
    assert run(example(name), "alone").ok().out.endswith("verified\n")


@pytest.mark.parametrize("name", SIZES)
def test_example_copes_with_fewer_items_than_pes(name):
    result = run(example(name), "3", 2, env={"ISOHEAP_CHECK": "1"}).ok()
    assert result.out.endswith("verified\n")
    assert result.messages == []


@pytest.mark.parametrize("name", SIZES)
def test_example_refuses_bad_sizes(name):
    for arguments in (["0"], ["-5"], ["12x"], [""], ["9" * 30], ["5", "5"]):
        result = run(example(name), "alone", *arguments)
        assert (result.status, result.out) == (2, "")
        assert result.err.startswith(f"usage: {name} ")
