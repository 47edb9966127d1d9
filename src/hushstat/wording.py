"""Small pieces of English for messages."""


def counted(number: int, noun: str) -> str:
    """Such as "1 task" or "2,000 tasks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
