"""A pytest plugin that chooses the tests of `make test-lowest`, and lets no package be missing."""

import pytest

# These take long, and test this project's own code rather than its use of a dependency.
SLOW_FILES = {
    "test_charts.py",
    "test_cli_outputs.py",
    "test_compile.py",
    "test_concurrency.py",
    "test_cpu_kernels.py",
    "test_elimination.py",
    "test_exhaustion.py",
    "test_past_4_gib.py",
    "test_sealed_faults.py",
    "test_sealed_format.py",
}
# These stand for the emulator, and for programs and libraries that pip does not install.
FIXTURES_LEFT_OUT = {"emulator", "isal", "program"}
NOT_INSTALLED = "torch", "transformers"


def pytest_configure(config):
    config.addinivalue_line("python_files", "lowest/checks.py")


def pytest_ignore_collect(collection_path):
    return collection_path.name in SLOW_FILES or None


def is_left_out(item):
    # A parameter that says "emulated" asks for the emulator only once its test runs.
    if "emulated" in item.name:
        return True
    return not FIXTURES_LEFT_OUT.isdisjoint(item.fixturenames)


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if is_left_out(item)])
    items[:] = [item for item in items if not is_left_out(item)]


def reason_of(report):
    _, _, message = report.longrepr
    return message.removeprefix("Skipped: ")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    """Fails a test that skips for want of any other package, as `--require tools` does."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = reason_of(report)
        if reason.endswith("is not installed") and not reason.startswith(NOT_INSTALLED):
            report.outcome, report.longrepr = "failed", reason
    return report


def pytest_terminal_summary(terminalreporter):
    reasons = [reason_of(report) for report in terminalreporter.stats.get("skipped", [])]
    for reason in sorted(set(reasons)):
        terminalreporter.line(f"{reasons.count(reason)} skipped: {reason}")
