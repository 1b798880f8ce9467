from teams.models import Agent, Submission
from teams.runtime.tools.work import _verdict
from verifiers.blame import TOO_NOISY


def test_an_agent_is_told_of_a_noisy_timing_and_of_no_other_errors_cause():
    def told(feedback):
        return _verdict(Submission(agent=Agent(), verdict="error", feedback=feedback))

    assert "too noisy" in told(f"{TOO_NOISY} ZEBRA")
    assert "ZEBRA" not in told(f"{TOO_NOISY} ZEBRA") + told("The scorer printed ZEBRA")
