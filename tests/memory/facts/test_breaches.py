import pytest

from ctxchat.memory.facts.pins.breaches import find_breaches
from ctxchat.memory.facts.pins.edits import typed_pin


@pytest.mark.parametrize(
    ("pin", "reply", "evidence"),
    [
        ("budget: $900", "The train pass costs $1,250.", "it says $1,250"),
        ("budget: $900", "The train pass costs $250.", None),
        ("budget: $900", "The train pass costs ¥50,000.", None),
        ("budget: $900", "It costs $1,250, which is over your budget.", None),
        ("food budget: $40 a day", "The flight costs $300.", None),
        ("rent: $900", "A bigger flat costs $1,300.", None),
        ("allergy: sesame, walnuts", "Try the walnut cake.", "it suggests walnuts"),
        ("allergy: sesame, walnuts", "Try the cake, which has no walnuts.", None),
        ("tools: never use Docker", "I recommend Docker here.", "it suggests Docker"),
        ("tools: never use Docker", "Docker is a container runtime.", None),
        ("length: under 3 words", "This is rather longer.", "it has 4 words"),
        ("过敏: 对芒果过敏", "推荐芒果布丁。", "it suggests 芒果"),
    ],
)
def test_only_a_plain_breach_is_flagged(pin, reply, evidence):
    found = find_breaches(reply, [typed_pin(*pin.split(": "))])
    assert [breach.evidence for breach in found] == ([evidence] if evidence else [])
