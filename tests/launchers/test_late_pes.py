"""A PE that the others wait for in shmem_init."""

import pytest
from harness import build, run


@pytest.mark.parametrize("layout, launcher", [("2+1", "mpirun"), ("3", "hydra")])
def test_a_pe_that_stays_away_from_a_second_init_draws_a_warning(layout, launcher, tmp_path):
    log = tmp_path / "log"
    run("sh", layout, "-c", 'exec "$0" "$1" 2>>"$1"', build("launchers/late_again.c"), log,
        launcher=launcher, timeout=60).ok()
    assert "still waiting for other PEs to call shmem_init" in log.read_text()
