"""Text that is meant as a date, a time, a number or none, and that its letters would put out of order."""

import re

_WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_MONTH = (
    "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_YEAR, _CLOCK = "[12][0-9]{3}", "(?:[ t,].*)?"

# For text in lower case, on any engine. They leave out 2024-01 and 09:30, whose letters are in order.
LIKE_A_DATE = "|".join(
    (
        f"[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.][0-9]{{2,4}}{_CLOCK}",  # 31.01.24
        f"{_YEAR}[-/.][0-9]{{1,2}}[-/.][0-9]{{1,2}}{_CLOCK}",  # 2024/1/31
        f"{_WEEKDAY}(?:[0-9]{{1,2}}[-/. ]*)?{_MONTH}[-/., ]+[0-9]{{1,4}}(?:[-/, ].*)?",  # 5-Mar-24, Jan 2024
        f"[0-9]{{1,2}}/{_YEAR}",  # 1/2024
    )
)
LIKE_A_TIME = "|".join(
    (
        LIKE_A_DATE,
        "[0-9]:[0-9]{2}(?::[0-9.]+)?|[0-9]{1,2}:[0-9:]+ ?[ap]m",  # 9:15, 10:30 pm
        "-?[0-9]+ days?(?:,? [-+0-9:.]+)?",  # 2 days 09:00:00
    )
)
_LIKE_A_NUMBER = r"[-+$£€]*[0-9.,' ]*[0-9](?:e[-+]?[0-9]+)? ?[%€]?"
# In exact case: what IS NULL and COUNT take for no value in text of no known role.
NULL_MARKS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N")
# In lower case: what stands for no value among numbers and dates.
MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing", "\\n"),
    *("", "-", "--", "\u2013", "\u2014", ".", "?"),
)


def is_not_for_letters(constant: str) -> bool:
    return bool(re.fullmatch(f"{LIKE_A_TIME}|{_LIKE_A_NUMBER}", constant.strip().lower()))
