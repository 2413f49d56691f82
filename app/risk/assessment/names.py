"""What a column's name says about its role."""

import re

_SUBJECTS = "subject|subj|patient|participant|person|customer|client|user|household|account|device"
_IDENTIFIER = re.compile(r"\b(id|uuid|idx|index|key|rownames|row|unnamed)\b")
_SUBJECT = re.compile(rf".*\b(id|uuid)|id\b.*|({_SUBJECTS}) ?(id|no|nr|num|number|code|name|key)?")
_MOMENT = re.compile(r"(.* )?(date|datetime|timestamp)|.*ed at")
_CLOCK = re.compile(r"(.* )?(time|ts)|period|step|t")
_CONDITION = re.compile(
    r"\b(year|quarter|month|week|weekday|day|dow|hour|hr|minute"
    r"|time|period|step|visit|wave|age|dose)s?\b"
)
_CATEGORY = re.compile(
    r"(.* )?(quarter|qtr|month|mnth|mth|season|weekday|dow|hour|region|zone|area|territory"
    r"|grade|rating|tier|level|rank|band|stage|status|size|colou?r|education|occupation"
    r"|category|type|kind|segment|sector|industry|channel|tariff|species|variety"
    r"|treatment|trt|method|condition)s?( (id|code|name|no|number|group))?|product( name)?"
)
_BIRTH = re.compile(r"birth|\b(born|dob)\b")

CALENDAR = {"year": 0, "quarter": 4, "month": 12, "week": 53, "day": 366}
"""Its parts, each with the number beyond which it must be counting through the years."""


def words(name: str) -> str:
    """`patientID`, `Patient-ID` and `patient_id` are all `patient id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def names_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(words(name)))


def names_subject(name: str) -> bool:
    return bool(_SUBJECT.fullmatch(words(name)))


def names_moment(name: str) -> bool:
    return bool(_MOMENT.fullmatch(words(name)))


def names_clock(name: str) -> bool:
    return bool(_CLOCK.fullmatch(words(name)))


def names_condition(name: str) -> bool:
    """Whether it is what a study takes its subjects through."""
    return bool(_CONDITION.search(words(name)))


def names_category(name: str) -> bool:
    """Whether new rows will share its values. The last noun decides: `treatment_centre` is none."""
    return bool(_CATEGORY.fullmatch(words(name)))


def names_birth(name: str) -> bool:
    return bool(_BIRTH.search(words(name)))


def is_telling(name: str) -> bool:
    """Whether the column may say whose a row is, or when it arose."""
    tests = (names_identifier, names_subject, names_moment, names_clock)
    return words(name) in CALENDAR or any(test(name) for test in tests)
