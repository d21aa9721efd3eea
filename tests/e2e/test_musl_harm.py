"""The hazards that glibc's programs are put through, for the same programs built with musl."""
import pytest

import test_hazards
import test_inject_harm
from musls import musl  # noqa: F401

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("musl")]

# These need makecontext, or a plugin in C++.
NOT_FOR_MUSL = {"exits_a_thread_in_a_plugin", "uses_the_loader_in_a_constructor",
                "uses_libunwind_itself", "runs_on_tiny_contexts", "disables_its_alternate_stack"}


@pytest.mark.parametrize("way", ["preloaded", "injected"])
@pytest.mark.parametrize("scenario", sorted(set(test_hazards.SCENARIOS) - NOT_FOR_MUSL))
def test_a_host_that(box, scenario, way):
    test_hazards.test_a_host_that(box, scenario, way)


@pytest.mark.parametrize("way", ["timers", "injected"])
@pytest.mark.parametrize("scenario", ["crashes_into_its_handler", "overflows_its_stack", "aborts",
                                      "is_sent_sigprof", "exits_at_once"])
def test_the_profile_outlives_a_host_that(box, scenario, way):
    test_hazards.test_the_profile_outlives_a_host_that(box, scenario, way)


@pytest.mark.parametrize("way", ["preloaded", "injected"])
def test_children_and_successors(box, way):
    test_hazards.test_a_child_of_any_thread_is_sampled(box, way)
    test_hazards.test_a_program_after_exec_is_sampled_too(box, way)


def test_injections_into_hosts_busy_in_malloc(box):
    test_inject_harm.test_injections_into_hosts_busy_in_malloc(box, 40)


def test_injectors_killed_at_a_random_moment(box):
    test_inject_harm.test_injectors_killed_at_a_random_moment(box, 12)


@pytest.mark.parametrize("program", [("registers_x86_64",), ("blocked", "sleep", 100)])
def test_the_injector_killed_before_each_of_its_steps(box, program):
    test_inject_harm.test_the_injector_killed_before_each_of_its_steps(box, program)


def test_registers_vectors_and_the_red_zone_are_restored(box):
    test_inject_harm.test_registers_vectors_and_the_red_zone_are_restored(box)


@pytest.mark.parametrize("call", ["sleep", "poll", "epoll_wait", "read", "recv", "condition"])
def test_a_blocked_call_neither_fails_nor_returns_early(box, call):
    test_inject_harm.test_a_blocked_call_neither_fails_nor_returns_early(box, call)


def test_a_thread_in_a_signal_handler_is_left_alone(box):
    test_inject_harm.test_an_unsafe_target_is_sampled_by_ptrace(
        box, ("awkward", "in_handler"), "busy", "a signal handler")


@pytest.mark.parametrize("case, function", [
    ("leader_gone", "busy"), ("thread_churn", "brief"), ("fork_churn", "brief"),
    ("signal_storm", "busy"), ("crowd", "busy"), ("changing_user", "busy")])
def test_a_restless_host(box, case, function):
    test_inject_harm.test_a_restless_host(box, case, function)
