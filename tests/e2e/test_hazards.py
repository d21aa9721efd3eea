"""Hosts that have broken profilers behave as they do alone, and their samples arrive.

Each host checks itself. It is also run alone, to show that it asks for nothing else."""
import os
import signal
import stat

import pytest

from hazards import BUSY, OUTPUT, WAYS, WORK_SECONDS, Play, assert_sampled, preload, run_profiled
from needs import needs_root

every_way = pytest.mark.parametrize("way", ("alone", *WAYS))
with_old_glibc = pytest.mark.parametrize("way", ("alone", *WAYS, "old-glibc"))

# Each scenario, and the function in which it works if that is another.
SCENARIOS = {
    "exits_a_thread_in_a_plugin": None,
    "uses_the_loader_in_a_constructor": None,
    "looks_up_the_next_symbol": None,
    "closes_every_descriptor": None,
    "uses_libunwind_itself": None,
    "resets_every_handler": None,
    "resets_handlers_by_system_call": None,
    "ignores_every_signal": None,
    "installs_a_profiler": None,
    "has_a_profiler": None,
    "handles_a_signal_once": None,
    "handles_its_own_faults": None,
    "sleeps_beside_a_deaf_thread": "work_deaf",
    "sleeps_between_bursts": None,
    "waits_for_signals": None,
    "handles_and_blocks_every_signal": None,
    "has_its_mask_restored": None,
    "runs_on_tiny_contexts": "in_context",
    "disables_its_alternate_stack": "in_context",
    "fills_a_minimal_thread_stack": "fill_stack",
    "has_a_small_alternate_stack": None,
    "installs_a_small_alternate_stack": None,
    "daemonizes": "worker",
    "forks_a_large_heap": None,
    "forks_by_system_call": None,
    "runs_a_thousand_commands": None,
    "waits_for_any_child": None,
    "vforks_and_spawns": None,
    "execs_with_no_environment": None,
    "execs_a_static_program": None,
    "churns_threads": "live_long",
    "has_a_thread_that_ends_slowly": "live_long",
    "keeps_a_thousand_threads": "live_long",
    "ends_its_first_thread": "live_long",
    "forbids_other_things": None,
    "forbids_sockets": None,
}

# How each ends, and whether its own crash handler runs.
ENDINGS = {
    "crashes": (-signal.SIGSEGV, False),
    "crashes_with_signals_blocked": (-signal.SIGSEGV, False),
    "crashes_into_its_handler": (-signal.SIGSEGV, True),
    "crashes_into_a_late_handler": (-signal.SIGSEGV, True),
    "overflows_its_stack": (-signal.SIGSEGV, False),
    "overflows_into_its_handler": (-signal.SIGSEGV, True),
    "has_a_bus_error": (-signal.SIGBUS, False),
    "aborts": (-signal.SIGABRT, False),
    "is_sent_sigsegv": (-signal.SIGSEGV, False),
    "is_sent_sigprof": (-signal.SIGPROF, False),
    "is_terminated": (-signal.SIGTERM, False),
    "is_killed": (-signal.SIGKILL, False),
    "exits_at_once": (7, False),
    "exits_by_system_call": (7, False),
}


@pytest.mark.full(but=[
    "exits_a_thread_in_a_plugin-preloaded", "closes_every_descriptor-fast",
    "resets_every_handler-timers", "installs_a_profiler-injected", "handles_its_own_faults-fast",
    "sleeps_between_bursts-injected", "waits_for_signals-preloaded",
    "runs_on_tiny_contexts-injected", "has_a_small_alternate_stack-fast", "daemonizes-preloaded",
    "vforks_and_spawns-injected", "execs_a_static_program-timers", "churns_threads-fast",
    "sleeps_between_bursts-stalls"])
@pytest.mark.parametrize("way", ("alone", *WAYS, "stalls"))
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_host_that(box, scenario, way):
    profile = Play(box, way, scenario).finish()
    assert_sampled(profile, way, SCENARIOS[scenario] or scenario)
    assert set(os.listdir(box.dir)) <= {OUTPUT, f"{OUTPUT}.log"}
    if way not in ("alone", "injected") and scenario != "forbids_sockets":
        # A thread without perf events may draw this one.
        assert [line for line in profile.said.splitlines() if "kept step" not in line] == []


@pytest.mark.full(but=[
    "crashes_into_its_handler-preloaded", "overflows_its_stack-injected", "is_killed-preloaded"])
@pytest.mark.parametrize("way", ("alone", "preloaded", "timers", "injected"))
@pytest.mark.parametrize("scenario", ENDINGS)
def test_the_profile_outlives_a_host_that(box, scenario, way):
    status, has_handler = ENDINGS[scenario]
    profile = Play(box, way, scenario).finish(status=status, output="unharmed\n" * has_handler)
    assert_sampled(profile, way, scenario)


@pytest.mark.full(but=["allows_few_calls-preloaded"])
@every_way
@pytest.mark.parametrize("scenario", ["allows_few_calls", "confines_all_its_threads",
                                      "enters_strict_mode", "forbids_what_a_profiler_needs"])
def test_sampling_ends_before_a_host_that(box, scenario, way):
    profile = Play(box, way, scenario).finish()
    assert_sampled(profile, way, scenario)
    assert way == "alone" or "seccomp" in profile.said


@pytest.mark.full(but=["fast"])
@with_old_glibc
def test_a_host_that_loops_on_the_loader(box, way):
    profile = Play(box, way, "loops_on_the_loader").finish()
    assert_sampled(profile, way, "use_loader", seconds=2 * WORK_SECONDS)


@pytest.mark.full(but=["old-glibc"])
@with_old_glibc
def test_a_plugin_at_the_address_of_another(box, way):
    profile = Play(box, way, "reuses_an_address").finish()
    for twin in "ab":
        chain = ("main", f"visit_{twin}", f"twin_{twin}", "work")
        assert_sampled(profile, way, *chain, seconds=WORK_SECONDS / 2)
    if profile:
        assert not profile.through("visit_a", "twin_b").total, profile
        assert not profile.through("visit_b", "twin_a").total, profile


@pytest.mark.full(but=["preloaded"])
@with_old_glibc
def test_a_program_after_exec_is_sampled_too(box, way):
    profile = Play(box, way, "execs").finish()
    assert_sampled(profile, way, "execs")
    if way != "injected":
        assert_sampled(profile, way, "successor", "after_exec")


@pytest.mark.full(but=["injected"])
@pytest.mark.parametrize("way", ("alone", "preloaded", "injected"))
def test_a_blocked_sigurg_waits_for_its_host(box, way):
    profile = Play(box, way, "waits_for_urgent_data").finish()
    assert_sampled(profile, way, "waits_for_urgent_data")


@pytest.mark.full
@every_way
def test_a_child_of_any_thread_is_sampled(box, way):
    profile = Play(box, way, "forks_from_other_threads").finish()
    assert_sampled(profile, way, "on_timer", "worker", seconds=WORK_SECONDS / 2)


@pytest.mark.full(but=["preloaded"])
@pytest.mark.parametrize("way", ("alone", "preloaded", "fast"))
def test_a_host_with_its_own_malloc(box, way):
    profile = Play(box, way, "allocates_alone", program="own_malloc").finish()
    assert_sampled(profile, way, "allocates_alone", "take")


@pytest.mark.full
@pytest.mark.parametrize("way", ("alone", "preloaded"))
def test_a_host_under_address_sanitizer(box, way):
    profile = Play(box, way, "keeps_a_thousand_threads", program="sanitized").finish()
    assert_sampled(profile, way, "live_long")


@pytest.mark.full
def test_an_interpreter_under_address_sanitizer_gets_no_warning(box):
    result = run_profiled(box, "preloaded", box.hosts / "hazards/embedder-sanitized", BUSY[-1])
    assert result.stderr == "" and result.profile.through("busy").total


@pytest.mark.full
@pytest.mark.parametrize("way", ("preloaded", "fast"))
def test_a_thread_that_starts_before_the_profiler(box, way):
    env = preload(box, way, "early_thread.so")
    profile = Play(box, way, "exits_at_once", env=env).finish(status=7, output="")
    assert_sampled(profile, way, "exits_at_once")


@pytest.mark.full(but=["preloaded"])
@needs_root
@pytest.mark.parametrize("way", WAYS)
def test_workers_that_give_up_root(box, way):
    profile = Play(box, way, "daemonizes", root=True, umask=0o022).finish()
    assert_sampled(profile, way, "worker")
    assert stat.S_IMODE((box.dir / OUTPUT).stat().st_mode) == 0o644


@pytest.mark.full(but=["malloc"])
@pytest.mark.parametrize("bait", ["malloc", "dl_iterate_phdr", "pthread_mutex_lock"])
def test_the_tripwire_fires(box, bait):
    play = Play(box, "fast", "aborts", env={"TRIPWIRE_BAIT": bait})
    assert play.host.communicate()[1] == f"tripwire: the handler called {bait}\n"
    assert play.host.returncode == -signal.SIGABRT
    play.end_agent()
