from edgepick_server.ledgers import LedgerKey, Ledgers

A, B, C = map(LedgerKey, "abc")


def test_when_full_the_site_asked_longest_ago_is_forgotten():
    ledgers = Ledgers(max_sites=2)
    a, b = ledgers.get(A, now=0), ledgers.get(B, now=1)
    ledgers.get(A, now=2)
    ledgers.get(C, now=3)
    assert len(ledgers.sites) == 2
    assert ledgers.get(A, now=4) is a
    assert ledgers.get(B, now=5) is not b


def test_simulated_runs_never_evict_a_live_site():
    ledgers = Ledgers(max_sites=1, max_runs=2)
    live = ledgers.get(A, now=0)
    for run in range(10):
        ledgers.get(LedgerKey("a", run_id=str(run)), now=1)
    assert len(ledgers.runs) == 2
    assert ledgers.get(A, now=2) is live


def test_only_idle_ledgers_expire():
    ledgers = Ledgers(idle_seconds=60)
    busy = ledgers.get(A, now=0)
    ledgers.get(B, now=1)
    ledgers.get(LedgerKey("a", run_id="run"), now=2)
    ledgers.get(A, now=50)
    ledgers.expire(now=100)
    assert (len(ledgers.sites), len(ledgers.runs)) == (1, 0)
    assert ledgers.get(A, now=100) is busy
