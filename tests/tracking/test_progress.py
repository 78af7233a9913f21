"""What the terminal says while a user waits."""

from types import SimpleNamespace

import numba

from neuroevo.tracking import progress


def test_only_the_first_compilation_is_announced(capsys, monkeypatch):
    monkeypatch.setattr(progress._CompileNotice, "said", False)
    ready = numba.njit(lambda: 1)
    ready()
    with progress.compile_notice():
        ready()
        assert capsys.readouterr().err == ""
        numba.njit(lambda: 2)()
        numba.njit(lambda: 3)()
    assert capsys.readouterr().err.count("Compiling") == 1


def test_a_log_gets_a_line_now_and_then(capsys, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.progress("de", owns_terminal=False) as listener:
        for clock.now in range(1, 26):
            listener(SimpleNamespace(progress=clock.now / 25, curve=[SimpleNamespace(error=0.5)]))
    assert capsys.readouterr().err == "de: 40%, error 0.5\nde: 80%, error 0.5\n"
