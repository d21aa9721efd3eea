"""Kernel frames: -k, -K, -U and -d."""
import pytest

import faults
from harness import some
from needs import needs_kernel
from offcpu import kernel_frames, record, start_ready
from shares import assert_at_least


def blocked(box, *options, **how):
    host = start_ready(box, box.hosts / "offcpu/waits", "idle")
    profile = record(box, "--mode", "offcpu", "--max", 40, *options, "-p", host.pid, **how)
    calls = profile.where(lambda stack: any("pause" in frame for frame in stack))
    return max(calls.stacks, key=calls.stacks.get), profile.said


def running(box, *options, **how):
    return record(box, *options, "--", box.hosts / "offcpu/waits", "kernel", 1, 100, **how)


def test_blocked_thread_shows_its_call_and_wait_channel(box):
    stack, said = blocked(box, "-k")
    assert "idle" in stack
    assert kernel_frames(stack)[0] == "sys_pause" and len(kernel_frames(stack)) <= 2
    assert stack[-1].endswith("_[k]") and "-" not in stack
    assert "root (CAP_SYS_ADMIN) gets whole kernel stacks" in said


def test_delimiter_lies_between_user_and_kernel(box):
    stack, _ = blocked(box, "-k", "-d")
    assert stack[stack.index("-") + 1] == "sys_pause_[k]"
    assert "idle" in stack[:stack.index("-")]


def test_kernel_only_and_user_only(box):
    stack, _ = blocked(box, "-K")
    assert stack[0] == "waits" and len(kernel_frames(stack)) == len(stack) - 1
    stack, said = blocked(box, "-U")
    assert "idle" in stack and not kernel_frames(stack) and "kernel stacks" not in said


@needs_kernel
def test_root_sees_the_whole_blocked_stack(box):
    stack, said = blocked(box, "-k", root=True)
    assert "idle" in stack and "do_syscall_64" in kernel_frames(stack)[:-1]
    assert "kernel stacks" not in said


@pytest.mark.full(but=["signal"])
@pytest.mark.parametrize("engine", [pytest.param("signal", marks=faults.computed_call_numbers),
                                    "ptrace"])
def test_running_thread_shows_its_system_call(box, engine):
    profile = running(box, "-k", "--engine", engine, timing="estimated")
    reading = profile.through("read_zeros").where(lambda stack: "clock_read" not in stack)
    assert_at_least(reading.through("sys_read_[k]"), reading, 90)
    assert profile.through("compute").total and not profile.through("compute", "sys_read_[k]").total
    assert "gets whole kernel stacks" in profile.said


@pytest.mark.full
@faults.computed_call_numbers
def test_kernel_only_leaves_out_user_time(box):
    profile = running(box, "-K", timing="estimated")
    assert all(len(kernel_frames(stack)) == len(stack) - 1 > 0 for stack in some(profile.stacks))
    assert_at_least(profile.through("sys_read_[k]"), profile, 85)


@pytest.mark.full
@needs_kernel
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_root_sees_where_the_kernel_spends_its_time(box, engine):
    profile = running(box, "-k", "--engine", engine, root=True)
    reading = profile.through("read_zeros")
    assert_at_least(reading.through("do_syscall_64_[k]", "vfs_read_[k]"), reading, 85)
    assert profile.through("compute").total and not profile.through("compute", "vfs_read_[k]").total
