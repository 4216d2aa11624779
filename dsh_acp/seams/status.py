"""What `/status` shows."""

from dsh_acp.kernel import Question


class Status(Question[dict[str, str]]):
    """Listeners return their lines: a label, such as "Cost", and Markdown for each."""

    def combine(self, answers: list[dict[str, str]]) -> dict[str, str]:
        return {label: text for answer in answers for label, text in answer.items()}
