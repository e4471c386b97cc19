"""Every way to write a pin, and what it means.

Five readers are held to this table: `resolve` with `ceiling`, Argo CD's Lua, Flux's CEL, the CRD's
rules and the gate's matchConditions. A new form of pin gets its rows here first.
"""

from dataclasses import KW_ONLY, dataclass
from enum import Enum

from steppin.core.pin.limit import DOWN, END, FROZEN, NOW, START, Limit
from tests.support.manifests import NGINX, PAUSE, WORKLOAD_REF, blue_green, canary, timed_pause
from tests.support.states import WEIGHTS, marker


@dataclass(frozen=True)
class Holds:
    step: int
    """For blue/green, 0 is preview and 1 is promote."""
    on_pause: int | None = None
    """The `pause: {}` after that step, if Argo's index rests there instead."""

    @property
    def limit(self):
        return Limit(step=self.step)

    @property
    def index(self):
        return self.step if self.on_pause is None else self.on_pause


@dataclass(frozen=True)
class Finishes:
    limit: Limit = END


@dataclass(frozen=True)
class Invalid:
    says: str = ""
    limit = FROZEN


class Gap(Enum):
    """What one reader cannot tell."""

    LUA_TEXT = "Argo CD's Lua has no string library, and reads text that is not ASCII as empty"
    STEPS_DIGEST = "no health check can hash the steps, so only the gate sees that they changed"
    UNASKED_GATE = "the matchConditions take `end` at its word, without looking at the strategy"


@dataclass(frozen=True)
class Case:
    strategy: dict
    fields: dict
    """steppin's annotations, as written."""
    means: Holds | Finishes | Invalid
    _: KW_ONLY
    spec: dict | None = None
    meanwhile: Limit | None = None
    """Set if the pin does not count for this version: the ceiling until it does."""
    validate: str | None = None
    """What admission and `check` say against a setting that this pin does not use."""
    crd: str | None = None
    """What the API server says against these fields in a RolloutPin. It sees no Rollout."""
    gap: Gap | None = None

    @property
    def ceiling(self):
        return self.meanwhile or self.means.limit

    @property
    def is_blue_green(self):
        return "blueGreen" in self.strategy

    @property
    def is_marked(self):
        return "marker" in self.fields

    def __str__(self):
        return ascii(self.fields)[:80]


STEPS = canary(10, timed_pause(60), 40, PAUSE, 80)
PAUSES = canary(PAUSE, PAUSE, 40, 40)
PER_MILLE = canary(5, 400, trafficRouting=NGINX | {"maxTrafficWeight": 1000})
THIRDS = canary(1, 2, trafficRouting=NGINX | {"maxTrafficWeight": 3})
# 0.78125% and 2.34375%: each is halfway between two shares of four decimals.
TIES = canary(1, 3, trafficRouting=NGINX | {"maxTrafficWeight": 128})
NO_STEPS = {"canary": {}}
WAITING = blue_green()
AUTOMATIC = blue_green(autoPromotionEnabled=True)
NO_DELAY = blue_green(scaleDownDelaySeconds=0)
NO_REVISIONS = blue_green(scaleDownDelayRevisionLimit=0)
WORKLOAD = {"workloadRef": WORKLOAD_REF}

TEN, FORTY, EIGHTY = Holds(0), Holds(2, on_pause=3), Holds(4)
PREVIEW, PROMOTE = Holds(0), Holds(1)
FINISHES, HOTFIX = Finishes(), Finishes(NOW)
NO_FORM = Invalid("is not an index, a weight or a name")
NO_SUCH_WEIGHT = Invalid("is the weight of no setWeight step")
CHOICES = "Valid choices: 0 to 3, 20%, 40%, 60%, 80% or end."
PATTERN, UNNAMED, BAD_NAME = "should match", "a name in stepNames", "is not end or now"
NO_POINT = "must be preview, promote"


def at(pin, **fields):
    return {"pauseAtStep": pin, **fields}


def point(pin, **fields):
    return {"pauseAt": pin, **fields}


def marked(pin, pod_hash="green", strategy=STEPS, **fields):
    return {"marker": marker(pin, pod_hash, strategy, **fields)}


_INDEXES = [
    Case(STEPS, at("0"), TEN),
    Case(STEPS, at("1"), Holds(1)),
    Case(STEPS, at("2"), FORTY),
    Case(STEPS, at("3"), Holds(3)),
    Case(STEPS, at("4"), EIGHTY),
    Case(STEPS, at("02"), FORTY),
    Case(STEPS, at(" 2 "), FORTY),
    Case(STEPS, at(" 2\n"), FORTY, crd=PATTERN),
    Case(STEPS, at("\N{NO-BREAK SPACE}2"), FORTY, crd=PATTERN, gap=Gap.LUA_TEXT),
    Case(STEPS, at("2".zfill(18)), FORTY, crd=PATTERN),
    Case(PAUSES, at("0"), Holds(0)),
    Case(PAUSES, at("1"), Holds(1)),
    Case(canary(timed_pause(5), PAUSE), at("0"), Holds(0, on_pause=1)),
    Case(STEPS, at("5"), Invalid('"5" is out of range')),
    Case(WEIGHTS, at("4"), Invalid(f'pauseAtStep "4" is out of range. {CHOICES}')),
    Case(WEIGHTS, at("40"), Invalid('"40" is out of range')),
    Case(WEIGHTS, at("-1"), Invalid(f'pauseAtStep "-1" is negative. {CHOICES}'), crd=PATTERN),
    Case(WEIGHTS, at(""), Invalid(f'pauseAtStep "" is empty. {CHOICES}'), crd=PATTERN),
    Case(WEIGHTS, at(" "), Invalid(f'pauseAtStep "" is empty. {CHOICES}'), crd=PATTERN),
    Case(STEPS, at("9" * 5000), Invalid('9..." is not an index'), crd="Too long"),
    Case(STEPS, at("x" * 5000), NO_FORM, crd="Too long"),
    Case(STEPS, at("a\nb"), Invalid(r'"a\nb" is not an index'), crd=PATTERN),
    *(
        Case(STEPS, at(text), NO_FORM, crd=PATTERN)
        for text in (
            *("+2", "2.0", "0x2", "0x0", "2e0", "9" * 30, "2".zfill(19)),
            *("é", "\N{ARABIC-INDIC DIGIT ONE}"),
        )
    ),
]
_WEIGHTS = [
    Case(STEPS, at("10%"), TEN),
    *(
        Case(STEPS, at(text), FORTY)
        for text in ("40%", "40 %", " 40 % ", "40.0%", "040.00%", "40.00001%", "39.99995%")
    ),
    Case(STEPS, at("40.00005%"), FORTY),
    Case(STEPS, at("40\t%"), FORTY, crd=PATTERN),
    Case(STEPS, at("\f40\v%"), FORTY, crd=PATTERN),
    Case(canary(0, 100), at("0%"), Holds(0)),
    Case(canary(0, 100), at("100%"), Holds(1)),
    Case(PER_MILLE, at("0.5%"), Holds(0)),
    Case(PER_MILLE, at("40%"), Holds(1)),
    Case(PER_MILLE, at("5%"), NO_SUCH_WEIGHT),
    Case(THIRDS, at("66.6667%"), Holds(1)),
    Case(THIRDS, at("66.667%"), NO_SUCH_WEIGHT),
    Case(TIES, at("0.78125%"), Holds(0)),
    Case(TIES, at("0.7812%"), Holds(0)),
    Case(TIES, at("0.7813%"), NO_SUCH_WEIGHT),
    Case(TIES, at("2.3438%"), Holds(1)),
    Case(TIES, at("2.3437%"), NO_SUCH_WEIGHT),
    Case(STEPS, at("40.1%"), NO_SUCH_WEIGHT),
    Case(STEPS, at("40.000051%"), NO_SUCH_WEIGHT),
    Case(STEPS, at("999999999.999999999%"), NO_SUCH_WEIGHT),
    Case(WEIGHTS, at("50%"), Invalid(f'"50%" is the weight of no setWeight step. {CHOICES}')),
    Case(PAUSES, at("40%"), Invalid("is ambiguous: it matches steps 2 and 3")),
    Case(
        canary(20, 50, 20),
        at("20%"),
        Invalid("matches steps 0 and 2. Valid choices: 0 to 2, 50% or"),
    ),
    *(
        Case(STEPS, at(text), NO_FORM, crd=PATTERN)
        for text in (
            *("4e1%", "1e1%", "%", ".5%", "40.%", "40%%", "4 0%", "40 .0%", "40%x", "4O%"),
            *("0000000040%", "40.0000000000%"),
        )
    ),
]
_NAMES = [
    Case(STEPS, at("smoke", stepNames="smoke=0,half=40%"), TEN),
    Case(STEPS, at("half", stepNames="smoke=0, half = 40 % ,"), FORTY),
    Case(STEPS, at("v1.2_x-y", stepNames="v1.2_x-y=1"), Holds(1)),
    Case(STEPS, at("n" * 63, stepNames=f"{'n' * 63}=0"), TEN),
    Case(STEPS, at("preview", stepNames="preview=0"), TEN),
    Case(STEPS, at("all", stepNames="all=end"), FINISHES),
    Case(STEPS, at("last", stepNames="last=END"), FINISHES),
    Case(STEPS, at("half"), NO_FORM, crd=UNNAMED),
    Case(STEPS, at("Smoke", stepNames="smoke=0"), NO_FORM, crd=UNNAMED),
    Case(WEIGHTS, at("hlaf", stepNames="half=1"), Invalid("80%, half or end."), crd=UNNAMED),
    Case(
        STEPS,
        at("half", stepNames="half=50%"),
        Invalid('gives "half" the step "50%", which is the'),
    ),
    Case(STEPS, at("twice", stepNames="twice=0,twice=2"), Invalid('the name "twice" twice')),
    Case(STEPS, at("twice", stepNames="twice=0,twice"), Invalid('the name "twice" twice')),
    Case(STEPS, at("broken", stepNames="broken"), Invalid("which is empty"), crd=PATTERN),
    Case(STEPS, at("smoke", stepNames="=,smoke"), Invalid("which is empty"), crd=PATTERN),
    Case(STEPS, at("a", stepNames="a=0=2"), NO_FORM, crd=PATTERN),
    Case(STEPS, at("chained", stepNames="smoke=0,chained=smoke"), NO_FORM, crd=PATTERN),
    Case(STEPS, at("fix", stepNames="fix=now", forImages="web:green"), NO_FORM, crd=PATTERN),
    *(
        Case(STEPS, at(name, stepNames=f"{name}=0"), NO_FORM, crd=PATTERN)
        for name in ("9lives", "a b", "n" * 64)
    ),
    # A name that is not one hides nothing, and a bad entry harms no other.
    Case(STEPS, at("1", stepNames="1=2"), Holds(1), validate='have the name "1"', crd=BAD_NAME),
    Case(STEPS, at("10%", stepNames="10%=2"), TEN, validate='have the name "10%"', crd=BAD_NAME),
    Case(STEPS, at("end", stepNames="end=1"), FINISHES, validate='the name "end"', crd=BAD_NAME),
    Case(STEPS, at("end", stepNames="broken"), FINISHES, validate="which is empty", crd=PATTERN),
    Case(STEPS, at("0", stepNames="half=whole"), TEN, validate="is not an index", crd=PATTERN),
    Case(
        STEPS,
        at("0", stepNames="smoke"),
        TEN,
        validate='gives "smoke" the step "", which is empty',
        crd=PATTERN,
    ),
    Case(
        STEPS,
        at("smoke", stepNames="smoke=0,café=2"),
        TEN,
        validate="cannot have the name",
        crd=BAD_NAME,
        gap=Gap.LUA_TEXT,
    ),
]
_WORDS_AND_IMAGES = [
    Case(STEPS, {}, FINISHES),
    *(Case(STEPS, at(word), FINISHES) for word in ("end", "End", " END ")),
    *(Case(STEPS, at(word, forImages="web:green"), HOTFIX) for word in ("now", "NOW")),
    *(
        Case(STEPS, at(word), Invalid("needs forImages"), crd="needs forImages")
        for word in ("now", "NOW")
    ),
    Case(STEPS, {"forImages": "web:green"}, FINISHES),
    Case(STEPS, at("40%", forImages=" web:green, "), FORTY),
    Case(STEPS, {"forImages": "web:blue"}, FINISHES, meanwhile=DOWN),
    Case(STEPS, at("0", forImages="web:blue"), TEN, meanwhile=DOWN),
    Case(STEPS, at("40%", forImages="web:green,proxy:4"), FORTY, meanwhile=DOWN),
    Case(STEPS, at("40%", forImages="web:gree"), FORTY, meanwhile=DOWN),
    Case(STEPS, at("now", forImages="web:blue"), HOTFIX, meanwhile=DOWN),
    *(
        Case(STEPS, fields, Invalid("forImages is empty"), crd="at least 1")
        for fields in (at("0", forImages=" , "), at("0", forImages=""), {"forImages": ""})
    ),
    Case(
        STEPS,
        at("0", expediteRollback="no"),
        TEN,
        validate='expediteRollback "no" is not',
        crd="must be of type boolean",
    ),
]
_WRONG_STRATEGY = [
    Case(NO_STEPS, at("0"), Invalid('no canary steps, so the pin "0" can hold nothing')),
    Case(canary(), at("end"), Invalid("no canary steps"), gap=Gap.UNASKED_GATE),
    Case(STEPS, at("preview"), NO_FORM, crd=UNNAMED),
    Case(STEPS, at("scaleDown"), NO_FORM, crd=UNNAMED),
    Case(WEIGHTS, point("preview"), Invalid(f"this is a canary. Use pauseAtStep. {CHOICES}")),
    Case(STEPS, point("end"), Invalid("this is a canary")),
    Case(STEPS, point("0"), Invalid("this is a canary"), crd=NO_POINT),
    Case(WAITING, at("1"), Invalid("this is blue/green. Use pauseAt. Valid choices")),
    Case(WAITING, at("end"), Invalid("this is blue/green")),
    Case(WAITING, at("preview"), Invalid("this is blue/green"), crd=UNNAMED),
    Case(STEPS, at("0", pauseAt="preview"), Invalid("Keep pauseAtStep."), crd="not both"),
    Case(STEPS, at("end", pauseAt="end"), Invalid("Keep pauseAtStep."), crd="not both"),
    Case(WAITING, at("end", pauseAt="preview"), Invalid("Keep pauseAt."), crd="not both"),
]
_MUST_WAIT = Invalid("autoPromotionEnabled: false")
_BLUE_GREEN = [
    *(Case(WAITING, point(word), PREVIEW) for word in ("preview", " Preview ")),
    *(Case(WAITING, point(word), PROMOTE) for word in ("promote", "PROMOTE")),
    *(Case(WAITING, point(word), FINISHES) for word in ("scaleDown", "SCALEDOWN", "end")),
    Case(WAITING, point("now", forImages="web:green"), HOTFIX),
    Case(WAITING, point("now"), Invalid("needs forImages"), crd="needs forImages"),
    Case(WAITING, {"forImages": "web:green"}, FINISHES),
    Case(WAITING, point("preview", forImages="web:green"), PREVIEW),
    Case(WAITING, point("preview", forImages="web:blue"), PREVIEW, meanwhile=DOWN),
    Case(WAITING, point("promote", forImages="web:blue"), PROMOTE, meanwhile=DOWN),
    Case(WAITING, point("preview", forImages=","), Invalid("is empty"), crd="at least 1"),
    Case(WAITING, point("preview", stepNames="preview=end"), PREVIEW),
    Case(WAITING, point("a", stepNames="a=end"), Invalid("not a blue/green point"), crd=NO_POINT),
    *(
        Case(
            WAITING,
            point(word),
            Invalid("Valid choices: preview, promote, scaleDown or end."),
            crd=NO_POINT,
        )
        for word in ("live", "0", "")
    ),
    Case(AUTOMATIC, point(" Promote"), PROMOTE),
    Case(AUTOMATIC, point("scaleDown"), FINISHES),
    Case(AUTOMATIC, point("preview"), _MUST_WAIT),
    Case(blue_green(autoPromotionEnabled=None), point("preview"), _MUST_WAIT),
    Case(
        AUTOMATIC, point("promote", forImages="web:green"), Invalid("forImages needs Argo to wait")
    ),
    Case(AUTOMATIC, point("promote"), _MUST_WAIT, spec=WORKLOAD),
    Case(AUTOMATIC, point("end"), _MUST_WAIT, spec=WORKLOAD, gap=Gap.UNASKED_GATE),
    Case(NO_DELAY, point("preview"), PREVIEW),
    Case(NO_DELAY, point("scaleDown"), FINISHES),
    Case(NO_DELAY, point("promote"), Invalid("scaleDownDelaySeconds: 0")),
    Case(NO_REVISIONS, point("promote"), Invalid("RevisionLimit: 0")),
]
_GREEN = {"for_images": ["web:green"]}
_MARKERS = [
    Case(STEPS, marked("40%"), FORTY),
    Case(STEPS, marked("1", stable="blue", previous="red", **_GREEN), Holds(1)),
    Case(TIES, marked("0.7812%", strategy=TIES), Holds(0)),
    Case(STEPS, marked("end"), FINISHES),
    Case(STEPS, marked("now", **_GREEN), HOTFIX),
    Case(WAITING, marked("preview", strategy=WAITING), PREVIEW),
    Case(WAITING, marked("promote", strategy=WAITING), PROMOTE),
    Case(WAITING, marked("scaleDown", strategy=WAITING), FINISHES),
    Case(STEPS, marked(None), Invalid()),
    *(Case(STEPS, {"marker": text}, Invalid()) for text in ("{}", "", "40%")),
    # Markers that steppin has yet to rewrite.
    Case(STEPS, marked("55%"), Invalid(), meanwhile=FROZEN),
    Case(AUTOMATIC, marked("preview", strategy=AUTOMATIC), Invalid(), meanwhile=FROZEN),
    Case(STEPS, marked("40%", "older"), FORTY, meanwhile=START),
    Case(STEPS, marked("40%", "greenish"), FORTY, meanwhile=START),
    Case(STEPS, marked("80%", strategy=WEIGHTS), EIGHTY, meanwhile=START, gap=Gap.STEPS_DIGEST),
    # With workloadRef, the annotations have the pin and the marker binds it to a version.
    Case(STEPS, at("40%"), FORTY, spec=WORKLOAD),
    Case(STEPS, at("2") | marked("40%"), FORTY, spec=WORKLOAD),
    Case(STEPS, at("2", forImages="web:green") | marked("40%", **_GREEN), FORTY, spec=WORKLOAD),
    Case(STEPS, at("2", forImages="web:green"), FORTY, spec=WORKLOAD, meanwhile=DOWN),
    Case(STEPS, at("80%") | marked("40%"), EIGHTY, spec=WORKLOAD, meanwhile=FORTY.limit),
    Case(STEPS, at("40%") | marked("80%"), FORTY, spec=WORKLOAD, meanwhile=FORTY.limit),
    Case(STEPS, at("40%") | marked(None), FORTY, spec=WORKLOAD, meanwhile=FROZEN),
    Case(STEPS, at("40%", marker=""), FORTY, spec=WORKLOAD, meanwhile=FROZEN),
    Case(STEPS, at("55%") | marked("40%"), NO_SUCH_WEIGHT, spec=WORKLOAD),
]

PINS = [
    *_INDEXES,
    *_WEIGHTS,
    *_NAMES,
    *_WORDS_AND_IMAGES,
    *_WRONG_STRATEGY,
    *_BLUE_GREEN,
    *_MARKERS,
]
