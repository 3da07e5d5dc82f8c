from tests.commands import output, refusal, shares_and_notes  # noqa: F401
